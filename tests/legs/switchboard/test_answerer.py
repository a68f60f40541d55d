import asyncio
from contextlib import suppress
from itertools import pairwise

import pytest

from offhook.conversation.brains.brain import Brain, Say
from offhook.conversation.brains.message_taker import MessageTaker
from offhook.conversation.brains.settings import BrainSettings, open_brain
from offhook.conversation.line_answerer import LineAnswerer, talk
from offhook.errors import CallEnded, PeerError
from offhook.legs.switchboard.answering import Answering
from offhook.legs.switchboard.client import Line, Switchboard
from offhook.legs.switchboard.outcomes import NotConnected
from offhook.protocols.switchboard import Refusal
from offhook.runtime.net.fetch import FetchSettings
from offhook.switchboard.settings import Limits
from tests.support import needs
from tests.support.lines import HELLO, acquainted, faulty_switchboard, running, switchboard
from tests.support.network import free_port, serving


def now():
    return asyncio.get_running_loop().time()


class Parrot(Brain):
    def __init__(self, words="Go on.", seconds=0):
        self.words, self.seconds, self.situations = words, seconds, []

    async def propose(self, situation):
        self.situations.append(situation)
        await asyncio.sleep(self.seconds)
        if isinstance(self.words, Exception):
            raise self.words
        return [Say(self.words)]


class Kept(list):
    async def __call__(self, message):
        self.append((message.caller, message.text))


def answered(line, brain, kept=None):
    return running(LineAnswerer(line, brain, Kept() if kept is None else kept).run())


async def chatter(leg):
    replies = []
    with suppress(CallEnded):
        while True:
            await leg.say("And another thing.")
            replies.append(await leg.hear())
    await leg.hang_up()
    return replies


async def test_words_said_just_before_hanging_up_are_kept(virtual_time, board):
    (ann, bob), kept = await acquainted(board), Kept()
    async with answered(bob, MessageTaker(), kept):
        leg = await ann.call(bob.address)
        await leg.say("One.")
        await leg.say("Two.")
        await leg.hang_up()
        await asyncio.sleep(1)
    assert kept == [(ann.address, "One."), (ann.address, "Two.")]


async def test_a_message_that_cannot_be_kept_is_not_told_as_taken(virtual_time, board):
    async def full_disk(message):
        raise OSError("No space left on device")

    ann, bob = await acquainted(board)
    async with answered(bob, MessageTaker(), full_disk):
        [reply] = await chatter(await ann.call(bob.address))
    assert reply.startswith("Sorry")


async def test_a_failing_brain_ends_that_call_and_not_the_next(virtual_time, board):
    (ann, bob), brain = await acquainted(board), Parrot(PeerError("It is down."))
    async with answered(bob, brain):
        leg = await ann.call(bob.address)
        await chatter(leg)
        brain.words = "Go on."
        assert leg.reason == "failed"
        assert (await chatter(await ann.call(bob.address)))[0] == "Go on."
    assert [len(each.turns) for each in brain.situations[:3]] == [1, 1, 3]  # no call sees another


async def test_a_call_gets_forty_turns(virtual_time, board):
    (ann, bob), brain = await acquainted(board), Parrot()
    async with answered(bob, brain):
        leg = await ann.call(bob.address)
        replies = await chatter(leg)
    assert (len(replies), len(brain.situations), leg.reason) == (40, 40, "turns_up")


async def test_a_call_gets_ten_minutes_even_if_the_switchboard_allows_more(virtual_time, tmp_path):
    async with (
        switchboard(tmp_path, limits=Limits(call_seconds=3600)) as node,
        Switchboard(node.runtime.public_url) as board,
    ):
        ann, bob = await acquainted(board)
        async with answered(bob, Parrot(seconds=45)):
            leg, began = await ann.call(bob.address), now()
            await chatter(leg)
            assert (leg.reason, round(now() - began)) == ("time_up", 600)


async def test_a_silent_caller_is_greeted_and_then_let_go(virtual_time, board):
    ann, bob = await acquainted(board)
    async with answered(bob, MessageTaker()):
        leg, began = await ann.call(bob.address), now()
        assert "automated assistant" in await leg.hear()
        await leg.ended.wait()
        assert (leg.reason, round(now() - began)) == ("idle", 62)
        await leg.hang_up()


async def test_two_agents_that_only_say_goodbye_part_at_once(virtual_time, board):
    ann, bob = await acquainted(board)
    ours, theirs = Parrot("Thanks, goodbye!"), Parrot("Thanks, goodbye!")
    async with answered(bob, theirs):
        leg = await ann.call(bob.address)
        await talk(leg, ours, Kept(), "outbound")
    assert leg.reason == "done" and len(theirs.situations) == 1 and len(ours.situations) <= 2


async def test_missed_calls_are_returned_only_to_the_allow_list(virtual_time, board):
    (ann, bob), stranger = await acquainted(board), await board.register()
    await stranger.door(strangers="ring")
    for caller in (ann, stranger):
        with pytest.raises(NotConnected):
            await caller.call(bob.address)
    at_ann, at_stranger = Kept(), Kept()
    async with (
        answered(ann, MessageTaker(), at_ann),
        answered(stranger, MessageTaker(), at_stranger),
        answered(bob, MessageTaker()),
    ):
        await asyncio.sleep(5)
        assert (await ann.door())["calls"] == 0
    assert at_ann[0][0] == bob.address and "returning your call" in at_ann[0][1]
    assert at_stranger == []
    assert [slip.caller for slip in await bob.missed()] == [stranger.address]


async def test_a_caller_who_found_the_line_busy_is_called_when_it_is_free(virtual_time, board):
    (ann, bob), cat, at_cat = await acquainted(board), await board.register(), Kept()
    await bob.door(allow=[ann.address, cat.address])
    await cat.door(allow=[bob.address])
    async with answered(bob, MessageTaker()), answered(cat, MessageTaker(), at_cat):
        leg = await ann.call(bob.address)
        with pytest.raises(NotConnected, match=r"^busy"):
            await cat.call(bob.address)
        await asyncio.sleep(30)
        assert at_cat == []
        await leg.hang_up()
        await asyncio.sleep(1)
    assert at_cat[0][0] == bob.address


async def test_pings_keep_it_rung_and_it_comes_back_after_a_restart(virtual_time, tmp_path):
    port = free_port()
    async with Switchboard(f"http://127.0.0.1:{port}") as board:
        async with switchboard(tmp_path, port=port):
            ann, bob = await acquainted(board)
        async with answered(bob, Parrot()):
            for wait in (35, 300):
                async with switchboard(tmp_path, port=port):
                    await asyncio.sleep(wait)
                    assert (await chatter(await ann.call(bob.address)))[0] == "Go on."


async def test_a_rotated_secret_stops_it_with_a_clear_error(virtual_time, board):
    bob = await board.register()
    answering = asyncio.create_task(LineAnswerer(Line(board, bob.secret), Parrot(), Kept()).run())
    await asyncio.sleep(1)
    await bob.rotate()
    with pytest.raises(Refusal, match="rotated"):
        await answering


async def test_a_wake_hook_answers_signed_rings_only(
    virtual_time, tmp_path, certificates, resolver
):
    fetch = FetchSettings(ca=certificates.ca, allow=("127.0.0.1",))
    async with (
        switchboard(tmp_path, resolver, fetch=fetch) as node,
        Switchboard(node.runtime.public_url) as board,
    ):
        ann, bob = await acquainted(board)
        answerer = LineAnswerer(bob, Parrot(), Kept())
        async with (
            serving([answerer.answering.wake_route("right")], certificates) as port,
            running(answerer.run(on_socket=False)),
        ):
            url = f"https://hooks.example:{port}/wake"
            await bob.door(wake={"url": url, "secret": "right"})
            assert (await chatter(await ann.call(bob.address)))[0] == "Go on."
            await bob.door(wake={"url": url, "secret": "wrong"})
            with pytest.raises(NotConnected, match=r"^away"):
                await ann.call(bob.address)


async def test_4401_every_time_gets_one_fresh_pass_and_then_an_error(virtual_time):
    async def accept_then_refuse(socket, nth):
        await socket.send_json(HELLO)
        await socket.receive()
        await socket.close(code=4401)

    async with faulty_switchboard(accept_then_refuse) as (line, connections):
        with pytest.raises(Refusal, match="twice running"):
            await Answering(line, chatter).hold()
    assert [bearer for _, bearer in connections] == ["Bearer pass-0", "Bearer pass-1"]


async def test_backoff_resets_only_after_a_connection_has_lasted(virtual_time):
    async def drop(socket, nth):
        await socket.send_json(HELLO)
        for _ in range(4 if nth == 8 else 0):  # `ready`, then three pings: 75 s
            await socket.receive()
            await socket.send_str("pong")

    async with (
        faulty_switchboard(drop) as (line, connections),
        running(Answering(line, chatter).hold()),
    ):
        await asyncio.sleep(200)
    gaps = [later - earlier for (earlier, _), (later, _) in pairwise(connections)]
    assert gaps[0] <= 1.01 and 15 <= gaps[6] <= 30.01 and 75 < gaps[7] <= 76.01


async def test_a_socket_that_goes_silent_is_replaced_after_35_seconds(virtual_time):
    async def go_silent(socket, nth):
        await socket.send_json(HELLO)
        await asyncio.sleep(100)

    async with (
        faulty_switchboard(go_silent) as (line, connections),
        running(Answering(line, chatter).hold()),
    ):
        await asyncio.sleep(60)
    (first, old_pass), (second, new_pass) = connections
    assert 35 < second - first < 39 and new_pass != old_pass


@pytest.mark.peers
async def test_a_real_small_model_answers_a_call(llama_url, board):
    needs.module("openai")
    ann, bob = await acquainted(board)
    settings = BrainSettings(use="local:small", url=llama_url, max_tokens=32)
    async with open_brain(settings) as brain, answered(bob, brain):
        while not (await bob.door())["answerers"]:
            await asyncio.sleep(0.1)
        leg = await ann.call(bob.address)
        await leg.say("What is the capital of France?")
        assert "Paris" in await leg.hear()
        await leg.hang_up()


async def test_a_missed_call_is_tried_once_on_starting(virtual_time, board):
    ann, bob = await acquainted(board)
    with pytest.raises(NotConnected):
        await ann.call(bob.address)
    dialled, call = [], bob.call
    bob.call = lambda address: dialled.append(address) or call(address)
    async with answered(bob, Parrot()):
        await asyncio.sleep(5)
    assert dialled == [ann.address]


async def test_a_web_call_that_is_interrupted_frees_the_line(virtual_time, board):
    ann, bob = await acquainted(board)
    await bob.door(web_calls=True)
    async with answered(bob, Parrot(seconds=5)):
        replies = ann.call_by_request(bob.address, ["One.", "Two."])
        await anext(replies)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(replies), 1)
        assert (await bob.door())["calls"] == 0
