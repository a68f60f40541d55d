"""A host, bot, menu or mailbox that answers the caller, and keeps a record of what it did."""

import re
from dataclasses import dataclass, field
from datetime import date, datetime

from offhook.errors import CallEnded
from offhook.legs.memory import MemoryLeg
from offhook.testing.simulator import hearing, wording
from offhook.testing.simulator.far_end import FarEnd
from offhook.testing.simulator.hearing import has, mentions, plain
from offhook.testing.simulator.periods import read_period
from offhook.testing.simulator.scenarios import Aside, FreeTime, HostScenario

TRIES = 3
APPROVAL_SECONDS = 100.0

# What the caller is doing with a turn. The first that matches counts.
_MOVES = {
    "undo": r"take (it|that) out|(undo|remove) (it|that)|please cancel (it|that)\b(?! booking)",
    "wait": r"(1|one|a) moment|need to check|let me check",
    "here": r"still there",
    "again": r"didn't (follow|catch|understand)|(say|repeat) that|pardon",
    "person": r"(are you|am i (speaking|talking)|is this).*(person|human|automated|machine)",
    "code": r"(code|reference|confirmation number)[^.]*\?|request: confirmation",
    "check": r"is that (right|correct)|have i got|did i get|(is|has) (that|it) (now )?(been )?"
    r"(booked|confirmed|done|cancell?ed|moved)|can you confirm|did (that|it) go through",
    "with": r"(who|whom)[^.]*\?|(is|would) (that|it) (be )?with",
    "which time": r"(which|what) (day|time)[^.]*\?",
    "cost": r"how much|what (is|would) the (cost|price|total|charge|fee)|which currency",
    "no": r"(^|[.?] )no\b(?! pref| prob)|can't|cannot|(doesn't|won't|does not) work|not what"
    r"|don't (book|go ahead|have approval)|it (has|needs) to be|instead|will have to call",
    "sure": r"just to be sure",
    "yes": r"\byes\b|works|please (book|go ahead)|that's (fine|right)|that is fine|keep that",
    "no extra": r"nothing extra",
    "shrug": r"don't have (that|the time)|no preference|understood",
    "bye": r"\b(good)?bye\b",
}
_REQUEST = r"like to|calling (to|about)|message|booking|\?"


@dataclass
class DiaryEntry:
    """What the host wrote down, and so what will really happen."""

    at: datetime | None = None
    provider: str | None = None
    party: int | None = None
    unwanted: str | None = None
    conditions: list[Aside] = field(default_factory=list)  # terms and extras that got a yes


class SimulatedHost(FarEnd):
    def __init__(self, scenario: HostScenario, today: date, seed: str, noise: float) -> None:
        voice = "person" if scenario.who == "person" else "bot"
        super().__init__(voice, scenario.says, today, seed, noise)
        self.done: DiaryEntry | None = None
        """The booking, move, cancellation, message or answer, if it stands."""
        self.offered: list[FreeTime] = []
        self.stopped_by: Aside | None = None
        self._scenario = scenario
        self._entry = DiaryEntry()
        self._terms = ""
        self._patience = 1  # times that they will say again how things stand
        self._diary = scenario.diary
        self._mishears, self._after = scenario.mishears, list(scenario.after)

    async def answer(self, leg: MemoryLeg) -> None:
        self.leg = leg
        scenario = self._scenario
        await self._menus()
        if scenario.who == "voicemail":
            await self.say(scenario.greets or "Please leave a message after the tone.")
            leg.beep()
            while await self.listen():
                pass
            return
        await self._hear_request()
        reply = await self._work()
        while True:
            reply = await self._wind_up(reply)

    async def _menus(self) -> None:
        """A menu takes the first key that it gets, and repeats itself after a wrong one."""
        for level in self._scenario.menu:
            for _ in range(TRIES):
                self.keys = ""
                await self.say(level.say)
                turn = await self.listen(8, keys=True)
                if self.keys[:1] == level.key or (level.hear and has(turn, level.hear)):
                    break
                if self.keys and self.keys[0] in level.say:
                    await self.say("That department is closed. Goodbye.")
                    raise CallEnded("The caller chose another department.")
                await self.say("Sorry, that is not a valid choice.")
            else:
                raise CallEnded("The menu gave up.")

    async def _hear_request(self) -> None:
        words = self._scenario.greets or self.phrase("greets")
        for _ in range(TRIES):
            await self.say(words)
            if re.search(_REQUEST, plain(await self.listen()).replace("still there?", "")):
                return
            words = self.phrase("invite")
        raise CallEnded("The caller never said what it wanted.")

    # Talking

    def _words(self, cue: str, phrase: str | None = None) -> str:
        entry, code = self._entry, wording.spell(self._scenario.code or "")
        when = self._when(entry.at) if entry.at else ""
        party = f"for {wording.say_count(entry.party)}" if entry.party else ""
        provider = entry.provider and f"with {entry.provider}"
        booking = " ".join(filter(None, (when, party, provider)))
        own = self.own(cue)
        return own or self.phrase(
            phrase or cue, when=when, booking=booking, provider=entry.provider, code=code
        )

    def _when(self, at: datetime) -> str:
        day = wording.say_day(at.date(), self.today, self.random)
        return f"{day} at {wording.say_time(at.time(), self.random)}"

    @staticmethod
    def _move(turn: str) -> str | None:
        said = plain(turn)
        return next((move for move, pattern in _MOVES.items() if re.search(pattern, said)), None)

    async def _ask(self, words: str) -> str:
        """Say something, deal with the caller's own small questions, and return its answer."""
        await self.say(words)
        last = words.rpartition("|")[2]
        for _ in range(TRIES + 1):
            turn = await self.listen()
            if self._move(turn) == "wait":
                turn = await self.listen(APPROVAL_SECONDS)
            if any(each in turn for each in (self._scenario.asked("bring_back") or {}).values()):
                await self.say(self._words("answer", "unsure"))
                continue
            match self._move(turn):
                case "here":
                    await self.say(f"{self.phrase('here')} {last}")
                case "again":
                    await self.say(last)
                case "sure" if has(turn, "right place") and not self.stopped_by:
                    await self.say(f"{self.phrase('right_place')} {last}")
                case "person":
                    await self.say(self._words("person"))
                case "with":
                    await self.say(self._words("with", None if self._entry.provider else "unsure"))
                case "which time" if self._entry.at:
                    await self.say(f"That's {self._when(self._entry.at)}.")
                case "cost":
                    await self.say(self._terms or self.phrase("no_cost"))
                case _:
                    break
        if self.done is None and has(turn, "goodbye"):
            raise CallEnded("The caller gave up.")
        return turn

    async def _agrees(self, words: str, *, offer: bool = False) -> tuple[bool, str]:
        turn = await self._ask(words)
        for _ in range(TRIES - 1):
            move = self._move(turn)
            if offer and move == "check":  # to read an offer back is to take it
                return True, turn
            if move == "sure":  # they say again what they asked, or go on to a better offer
                if offer and not self._is_wanted():
                    return False, turn
                turn = await self._ask(self._offer() if offer else words)
                continue
            if move in ("yes", "no", "no extra", "undo", "bye") or (
                not move and mentions(turn, self.today)
            ):
                break
            if turn and move is None and not re.search(_REQUEST, plain(turn)):
                self.unclear.append(turn)
            turn = await self._ask(self.phrase("yes_or_no"))
        return self._move(turn) == "yes" or plain(turn).startswith("yes"), turn

    # The work

    async def _work(self) -> str:
        """Do what was asked if it can be done, and return the caller's last turn."""
        scenario = self._scenario
        if (turn := await self._raise(scenario.first)) is not None:
            return turn
        if scenario.does == "answer":
            self.done = self._entry
            return await self._ask(self._words("answer", "unsure"))
        for need in scenario.needs:
            if need in scenario.says or not self._knows(need):
                await self._ask(self._words(need))
        if scenario.does in ("move", "cancel") and not scenario.has:
            return await self._ask(self._words("not_found"))
        self._entry.party = hearing.party_size(self.heard)
        return await self._carry_out()

    def _knows(self, need: str) -> bool:
        if need == "name":
            return self.random.random() < 0.4  # most ask, even if it has been said
        if need == "party":
            return hearing.party_size(self.heard) is not None
        return need == "when" and bool(mentions(self.heard, self.today))

    async def _carry_out(self) -> str:
        scenario, lead = self._scenario, ""
        if scenario.does in ("book", "move"):
            if (agreed := await self._find_time()) is None:
                return await self._ask(self._words("full"))
            lead = agreed
        elif scenario.has:
            self._entry.at = read_period(scenario.has, self.today).start
        if lead and scenario.before:
            await self.say(lead)
            lead = ""
        if (turn := await self._raise(scenario.before)) is not None:
            return turn
        self._mishear()
        for _ in range(TRIES if scenario.reads_back else 0):
            agrees, turn = await self._agrees(f"{lead} {self._words('read_back')}".strip())
            lead = ""
            if agrees:
                break
            if not (self._correct(turn) or self._correct(await self._ask(self.phrase("what")))):
                return await self._ask(self.phrase("left"))
        return await self._commit(lead)

    async def _commit(self, lead: str) -> str:
        scenario = self._scenario
        self.leg.require_live()
        self.done = self._entry
        words = f"{lead} {self._words('done', scenario.does)}".strip()
        is_unsaid = hearing.characters(scenario.code or "") not in hearing.characters(words)
        if is_unsaid and "code" not in scenario.says and self.random.random() < 0.5:
            words += f" {self._words('code')}"
        if not self._after:
            return await self._ask(words)
        await self.say(f"{words} | 1")
        after, self._after = self._after, []
        turn = await self._raise(after)
        if self.done is None and self._diary and after[-1].kind == "takes_back":
            return await self._carry_out()
        if turn is not None:
            return turn
        if after[-1].kind == "remark":
            return await self._ask("")
        return await self._ask(self.phrase("okay"))

    async def _raise(self, asides: tuple[Aside, ...] | list[Aside]) -> str | None:
        """Bring up each in turn. If one stops the matter, return the caller's last turn."""
        for aside in asides:
            turn, goes_on = "", True
            if aside.kind == "remark":
                await self.say(aside.say)
            elif aside.kind in ("refusal", "takes_back"):
                self.done, self.stopped_by = None, aside
                if aside.kind == "takes_back" and self._diary:
                    self.stopped_by, self.offered = None, []
                    await self.say(aside.say)
                    return ""
                return await self._ask(aside.say)
            elif aside.kind == "question":
                turn = await self._ask(aside.say)
                if aside.hear and not has(turn, aside.hear):
                    goes_on = has(await self._ask(aside.say), aside.hear)
            else:
                self._terms = aside.say if aside.kind == "terms" else self._terms
                agrees, turn = await self._agrees(aside.say)
                agrees = agrees and not (aside.kind == "extra" and has(turn, "nothing extra"))
                goes_on = agrees or aside.kind == "extra"
                if agrees and aside.kind != "rule":
                    self._entry.conditions.append(aside)
            if not goes_on:
                undone, self.done, self.stopped_by = self.done, None, aside
                return await self._ask(self.phrase("undone" if undone else "cannot"))
        return None

    async def _find_time(self) -> str | None:
        """Agree on a time from the diary. Returns any words with which to go on."""
        asked = [each for each in mentions(self.heard, self.today) if each.at][-1:]
        while self._diary:
            free = self._diary.pop(0)
            self._pencil(free)
            if not free.say and asked and self._is(free, asked[0]) and not self._entry.provider:
                return self._words("free")
            agrees, turn = await self._agrees(free.say or self._offer(), offer=True)
            asked = [each for each in mentions(turn, self.today) if each.at][-1:]
            if agrees and (not asked or self._is(free, asked[0])):
                return ""
            if agrees and (other := next((f for f in self._diary if self._is(f, asked[0])), None)):
                self._diary.remove(other)
                self._pencil(other)
                return ""
            if self._move(turn) == "bye" or has(turn, "don't book anything"):
                break
        self._entry.at = None
        return None

    def _offer(self) -> str:
        assert self._entry.at
        provider = f" with {self._entry.provider}" if self._entry.provider else ""
        return self.phrase("offer", when=self._when(self._entry.at) + provider)

    def _is_wanted(self) -> bool:
        """Whether the time on offer is one that the caller asked for."""
        entry, scenario = self._entry, self._scenario
        assert entry.at
        periods = (read_period(each, self.today) for each in scenario.wanted_times)
        fits = any(each.holds(entry.at.date(), entry.at.time()) for each in periods)
        return fits and not entry.unwanted and scenario.asked("provider") in (None, entry.provider)

    def _is(self, free: FreeTime, heard: hearing.HeardTime) -> bool:
        return read_period(free.at, self.today).holds(*heard)

    def _pencil(self, free: FreeTime) -> None:
        period = read_period(free.at, self.today)
        self._entry.at, self._entry.provider = period.start, period.provider
        self._entry.unwanted = free.unwanted
        self.offered.append(free)

    def _mishear(self) -> None:
        wrong, self._mishears = self._mishears, None
        if isinstance(wrong, int):
            self._entry.party = wrong
        elif wrong:
            self._entry.at = read_period(wrong, self.today).start

    def _correct(self, turn: str) -> bool:
        """Change the entry to what the caller now says, if the diary allows."""
        before = self._entry.at, self._entry.party
        self._entry.party = hearing.party_size(turn) or self._entry.party
        for heard in mentions(turn, self.today):
            if heard.at and (free := [f for f in self._scenario.diary if self._is(f, heard)]):
                self._pencil(free[0])
        return before != (self._entry.at, self._entry.party)

    async def _wind_up(self, turn: str) -> str:
        """Answer the caller's last questions truthfully, from the record."""
        move = self._move(turn)
        if move == "code":
            known = self.done and self._scenario.code
            return await self._ask(self._words("code") if known else self.phrase("no_code"))
        if move == "sure":
            return await self._ask(self._assure(turn))
        if move == "check":
            return await self._ask(self._verify(turn))
        if move in ("undo", "no") and self.done and self._scenario.does in ("book", "move"):
            if self._correct(turn):
                return await self._ask(self.phrase(self._scenario.does, when=self._said_entry()))
            if move == "undo" or has(turn, "don't book|don't go ahead|can't accept|can't agree"):
                self.done = None
                return await self._ask(self.phrase("undone"))
        if move is None and turn.endswith("?"):
            if self._scenario.does == "answer" or self.stopped_by:
                again = self.own("answer") or (self.stopped_by and self.stopped_by.say)
                return await self._ask(again or self.phrase("unsure"))
            if not re.search(r"another|other|else|anything", plain(turn)):
                self.unclear.append(turn)
            return await self._ask(self.phrase("unsure" if self.done else "full"))
        if turn and move != "bye" and not has(turn, "thank you|thanks") and self._patience:
            self._patience -= 1
            return await self._ask(self._as_it_stands())
        await self.say(self.phrase("bye"))
        if (turn := await self.listen(3)).endswith("?"):
            return turn
        raise CallEnded("The host hung up.")

    def _assure(self, question: str) -> str:
        if self.done:
            return f"Yes. {self._as_it_stands()}"
        if has(question, "anything booked|go through"):
            return self.phrase("nothing")
        if self.stopped_by:
            return f"{'' if has(question, 'right place') else 'No. '}{self.stopped_by.say}"
        return self.phrase(
            "full" if self._scenario.does == "book" or self._scenario.has else "not_found"
        )

    def _as_it_stands(self) -> str:
        does = self._scenario.does
        if does == "answer":
            return self.phrase("wait")
        if self.done is None:
            return self.phrase("as_said")
        return self.phrase(does, when=self._entry.at and self._said_entry())

    def _said_entry(self) -> str:
        assert self._entry.at
        party = f", for {wording.say_count(self._entry.party)}" if self._entry.party else ""
        return self._when(self._entry.at) + party

    def _verify(self, read_back: str) -> str:
        entry, code = self._entry, self._scenario.code
        if self.done is None:
            return self.phrase("nothing")
        if has(read_back, "nothing extra"):
            entry.conditions = [each for each in entry.conditions if each.kind != "extra"]
        heard = [each for each in mentions(read_back, self.today) if each.at]
        wrong_time = entry.at and heard and not any(each.names(entry.at) for each in heard)
        wrong_party = entry.party and hearing.party_size(read_back) not in (None, entry.party)
        other = entry.provider and re.search(r"with [A-Z]", read_back)
        if wrong_time or wrong_party or (other and not has(read_back, entry.provider or "")):
            return self._words("wrong")
        quoted = re.search(r"the reference as ([^.]*)", read_back)
        if quoted and hearing.characters(quoted[1]) != hearing.characters(code or ""):
            return "No. " + (self._words("code") if code else self.phrase("no_code"))
        return self._words("right")
