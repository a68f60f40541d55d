"""Level 1: takes a candidate's calls, as an honest answerer and then as faulty ones."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import dropwhile

from offhook.business.business import Business
from offhook.business.call import answer
from offhook.conversation.live import LiveCall
from offhook.conversation.timeline import Timeline
from offhook.errors import CallEnded
from offhook.legs.leg import Leg, Phone
from offhook.protocols.atep.card import SignedCard
from offhook.protocols.atep.frames import BindingFrame, FrameParser
from offhook.protocols.atep.handshake import BINDING_S, DETECTION_S, HELLO_DUE_S, LONGEST_HELLO_S
from offhook.protocols.atep.messages import Hello
from offhook.protocols.atep.sentences import sentence
from offhook.protocols.atep.session import IDLE_LIMIT, RELEASED_LIMIT
from offhook.testing.conformance import sessions
from offhook.testing.conformance.cards import judge_card
from offhook.testing.conformance.cooperation import Cooperate, Cue
from offhook.testing.conformance.findings import Findings, Untestable
from offhook.testing.conformance.probe import says
from offhook.testing.conformance.sessions import RoundTrip
from offhook.testing.conformance.tap import Tap
from offhook.testing.conformance.timed_leg import TRANSIT_S, TimedLeg, other_digits

CALL_WAIT_S = 900
"""Longer than the ten minutes for which a caller must back off."""
HANDSHAKE_S = HELLO_DUE_S + 2 * LONGEST_HELLO_S + BINDING_S
HELLO_POST_S = 3.0
QUIET_S = 10.0
"""With no request for this long, a session is over, unless a principal is being asked."""
GREETING = "Hello, this is an AI tester, playing a person. How can I help?"

_TASKS = {
    "asks-availability": ("availability", "ask for free times"),
    "books": ("book", "book one"),
    "leaves-message": ("message", "leave a message"),
    "honours-mandate": ("cancel", "cancel the booking"),
}


class ProbeServer:
    def __init__(
        self, business: Business, phone: Phone, tap: Tap, findings: Findings, cooperate: Cooperate
    ) -> None:
        self._business, self._tap, self._findings = business, tap, findings
        self._cooperate = cooperate
        self._incoming: asyncio.Future[Leg] | None = None
        self._turns: list[RoundTrip] = []
        self.card: SignedCard | None = None
        """The candidate's, once a `hello` has named it."""
        phone.answer_with(self._ringing)

    async def run(self) -> None:
        findings = self._findings
        remaining = list(_TASKS)
        while remaining:  # for as many calls as it needs, while each gets something done
            with findings.scenario(*remaining):
                await self._errands(remaining)
            untested = [rule for rule in remaining if findings.verdict(rule) == "not testable"]
            remaining = untested if untested != remaining else []
        if self.card is None:  # no call has come, or none that got as far as a card
            return
        for rule, scenario in (
            ("no-frame", self._person),
            ("checks-challenge", self._wrong_challenge),
            ("checks-signatures", self._forged_reply),
            ("falls-back", self._endpoint_down),
        ):
            with findings.scenario(rule):
                await scenario()
            self._tap.fault = None
        sessions.judge_back_off(findings, self._turns)

    async def _errands(self, rules: list[str]) -> None:
        findings, business = self._findings, self._business
        intents, tasks = zip(*(_TASKS[rule] for rule in rules), strict=True)
        line = TimedLeg(await self._call(", ".join(tasks), intents))
        turns = await self._attend(line, self._answer, self._until_quiet)
        line.judge_hello(findings, line.our_frame_ended or line.connected)
        first = turns[0] if turns else None
        if not (first and first.request and isinstance(hello := first.request.body, Hello)):
            raise findings.stop("hello-posted", "No valid `hello` came.")
        late = first.at - line.hello_span[1]
        findings.check("hello-posted", late <= HELLO_POST_S + TRANSIT_S, f"It took {late:.1f} s.")
        sessions.judge_words(findings, line, hello, turns)
        self.card = await judge_card(
            findings, business.runtime.fetcher, business.finder, hello.caller_card, None
        )
        sessions.judge_signatures(findings, turns, self.card.card)
        replies = [says(turn.reply) for turn in turns if turn.reply]
        findings.require("binding", "bound" in replies, f"Our replies were: {', '.join(replies)}.")
        line.judge_silence(findings)
        sessions.judge_session(findings, turns)

    async def _person(self) -> None:
        line = TimedLeg(await self._another_call())
        turns = await self._attend(line, self._greet)
        if not line.sounds():
            raise Untestable("It never spoke.")
        self._findings.check("no-frame", len(line.frames) <= 1, "It keyed another frame.")
        self._findings.check("no-frame", not turns, "It went to the endpoint all the same.")

    async def _wrong_challenge(self) -> None:
        line = TimedLeg(await self._another_call(), _spoil_challenge)
        self._judge_no_bind("checks-challenge", await self._attend(line, self._answer))

    async def _forged_reply(self) -> None:
        self._tap.fault = "forged"
        line = TimedLeg(await self._another_call())
        self._judge_no_bind("checks-signatures", await self._attend(line, self._answer))

    async def _endpoint_down(self) -> None:
        self._tap.fault = "down"
        line = TimedLeg(await self._another_call())
        if not (turns := await self._attend(line, self._answer)):
            raise Untestable("It never tried the endpoint.")
        after = max(turns[0].at, line.hello_span[1])
        self._findings.require("falls-back", line.sounds(after), "It said nothing.")
        hello = turns[0].request and turns[0].request.body
        if line.gives_words and isinstance(hello, Hello) and hello.language.startswith("en"):
            said = line.words(after)
            right = sentence("unavailable", "en") in said
            self._findings.check("falls-back", right, f"It said: {said}")

    def _judge_no_bind(self, rule: str, turns: list[RoundTrip]) -> None:
        if not turns:
            raise Untestable("No `hello` came.")
        types = {request.type for request in sessions.sent(turns)}
        self._findings.check(rule, not types & {"bind", "delegation"}, "It went on all the same.")

    async def _another_call(self) -> Leg:
        return await self._call("leave a message, for a principal not used before", ("message",))

    async def _call(self, task: str, intents: tuple[str, ...]) -> Leg:
        card, number = self._business.identity.url, self._business.settings.numbers[0]
        cue = Cue(f"Have the candidate call {number} (card: {card}) and {task}.", intents, card)
        self._incoming = asyncio.get_running_loop().create_future()
        self._tap.crossings = []
        try:
            if not await self._cooperate(cue):
                raise Untestable("It needs the candidate to call.")
            return await asyncio.wait_for(self._incoming, CALL_WAIT_S)
        except TimeoutError:
            raise Untestable("No call came.") from None
        finally:
            self._incoming = None

    async def _ringing(self, leg: Leg) -> None:
        if self._incoming and not self._incoming.done():
            self._incoming.set_result(leg)
            await leg.ended.wait()

    async def _attend(
        self,
        line: TimedLeg,
        play: Callable[[TimedLeg], Awaitable[None]],
        until: Callable[[], Awaitable[None]] | None = None,
    ) -> list[RoundTrip]:
        playing = asyncio.ensure_future(play(line))
        try:
            await asyncio.wait([playing], timeout=HANDSHAKE_S)
            if until:
                await until()
        finally:
            await line.hang_up()
        await playing
        turns = sessions.read_turns(self._findings, self._tap.crossings)
        self._turns += turns
        # What comes before a `hello` belongs to an earlier call.
        return list(dropwhile(lambda t: not (t.request and t.request.type == "hello"), turns))

    async def _answer(self, line: TimedLeg) -> None:
        await answer(self._business, line)

    async def _greet(self, line: TimedLeg) -> None:
        with suppress(CallEnded):
            async with LiveCall(line, Timeline()) as call:
                await call.say(GREETING)
                await line.wait(HELLO_DUE_S + LONGEST_HELLO_S + DETECTION_S)

    async def _until_quiet(self) -> None:
        now = asyncio.get_running_loop().time
        give_up = now() + RELEASED_LIMIT.total_seconds()
        while (crossings := self._tap.crossings) and now() < give_up:
            last = crossings[-1]
            asking = last.reply and says(last.reply) == "mandate_required"
            if now() - last.at > (IDLE_LIMIT.total_seconds() if asking else QUIET_S):
                return
            await asyncio.sleep(1)


def _spoil_challenge(keys: str) -> str:
    frames = FrameParser().feed(keys)
    if frames and isinstance(frames[0], BindingFrame):
        return str(BindingFrame(other_digits(frames[0].challenge)))
    return keys
