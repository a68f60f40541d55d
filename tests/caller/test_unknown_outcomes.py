"""What was asked for by voice, with no known outcome, is on disk and is not asked for again."""

import asyncio
import shutil
from datetime import timedelta

import pytest
from msgspec import structs

from offhook import Book, Message, Principal
from offhook.caller.pending import GIVE_UP_AFTER
from offhook.calls.events import Spoke
from offhook.conversation.brains.brain import Brain
from offhook.conversation.live import LiveCall
from offhook.conversation.talk import Talk
from offhook.conversation.timeline import Timeline
from offhook.errors import SettingsError, UsageError
from offhook.legs.memory import MemoryPhone
from offhook.testing.practice import PEERS
from tests.caller.voice_rig import BOT, NUMBER, PERSON, call, friday, says, table
from tests.support import meddling
from tests.support.meddling import rewrite, statuses
from tests.support.parties import CALLER_NUMBER, PLATFORM

REFUSAL = "not known what came of the booking"


def answer(world, peer):
    world.network.phone(NUMBER).answer_with(peer)


async def once_asked(caller):
    """A call under way, in which we have just asked for a table."""
    asked = asyncio.Event()

    def follow(event):
        if isinstance(event, Spoke) and event.text.startswith("I'd like to book"):
            asked.set()

    calling = asyncio.create_task(caller.call(NUMBER, table(), on_event=follow, call_id="c_first"))
    await asked.wait()
    return calling


@pytest.fixture
async def caller(world):
    """Its call, `c_first`, went silent after the request. The next would be answered."""
    caller = await world.caller()
    answer(world, says(BOT))
    assert statuses(await (await once_asked(caller))) == ["unknown"]
    answer(world, PEERS["bot"])
    return caller


async def test_a_booking_of_unknown_outcome_is_not_asked_for_again_in_any_words(caller):
    for task in table(), table(at=friday(20), note="By the window."), "Book a table on Friday":
        with pytest.raises(UsageError, match=f"{REFUSAL}.*c_first"):
            await caller.call(NUMBER, task)


async def test_a_message_or_another_principals_booking_still_goes_through(caller):
    other = Principal("Sam Example", "+14635550143")

    assert (await caller.call(NUMBER, table(), principal=other)).done
    assert (await caller.call(NUMBER, Message("Please call me."))).seconds_on_line


async def test_naming_that_call_lifts_the_refusal_for_good(caller):
    with pytest.raises(UsageError, match=REFUSAL):
        await caller.call(NUMBER, table(), despite="c_other")

    assert (await caller.call(NUMBER, table(), despite="c_first")).done
    assert (await caller.call(NUMBER, table())).done


async def test_a_question_about_that_booking_goes_through(caller):
    assert (await caller.call(NUMBER, "Do I have a booking on Friday?")).seconds_on_line


async def test_the_refusal_lapses_without_waiting_for_a_sweep(caller):
    await asyncio.sleep((GIVE_UP_AFTER + timedelta(seconds=1)).total_seconds())

    assert (await caller.call(NUMBER, table())).done


async def test_a_caller_killed_after_its_request_has_the_call_on_disk(world, tmp_path):
    config = world.config("caller.example", caller=PLATFORM)
    answer(world, PEERS["bot"])
    async with world.open(config, CALLER_NUMBER) as node:
        calling = await once_asked(node.caller)
        left_by_a_kill = shutil.copytree(config.data, tmp_path / "killed")
        assert (await calling).done

    async with world.open(structs.replace(config, data=left_by_a_kill), CALLER_NUMBER) as node:
        report = await node.caller.platform.archive.call("c_first")
        with pytest.raises(UsageError, match=REFUSAL):
            await node.caller.call(NUMBER, table())

    assert (statuses(report), report.label, report.transcript) == (["unknown"], "unverified", ())


async def test_a_call_under_way_is_no_news_and_holds_up_no_other(world):
    caller, news = await world.caller(), []

    async def listener(tx, kind, facts):
        news.extend([facts["done"]] if kind == "call" else [])

    caller.platform.archive.news.listeners.append(listener)
    answer(world, PEERS["bot"])

    await asyncio.gather(await once_asked(caller), caller.call(NUMBER, table()))

    assert news == [True, True]


async def test_an_error_of_ours_after_the_request_leaves_it_unknown(world):
    class Misconfigured(Brain):
        async def propose(self, situation):
            raise SettingsError("The key is wrong.")

    report = await call(world, says(BOT, "Purple or green?"), brain=Misconfigured())

    assert (statuses(report), report.outcomes[0].summary) == (["unknown"], "The key is wrong.")


async def test_a_hold_that_never_ends_after_the_request_leaves_it_unknown(world):
    hold = "Your call is important to us. Please continue to hold."

    report = await call(world, says(BOT, hold, 20, hold))

    assert (statuses(report), report.mode) == (["unknown"], "hold")


async def test_a_receipt_that_we_would_not_sign_stops_a_second_booking_too(world):
    clinic, caller = await world.business(), await world.caller(back_off_minutes=0)
    rewrite(clinic, "receipt", lambda receipt: receipt["details"].update(service="scan"))
    assert statuses(await meddling.call(caller, clinic, Book("check-up"))) == ["unknown"]

    with pytest.raises(UsageError, match=REFUSAL):
        await meddling.call(caller, clinic, Book("check-up"))


@pytest.fixture
def as_host(monkeypatch):
    """Our legs have a model of their own, which says nothing."""
    dial = MemoryPhone.dial

    async def dial_as_host(*target, **options):
        leg = await dial(*target, **options)
        leg.tool_calls, leg.take_over = [], lambda briefing, said: asyncio.sleep(30)
        return leg

    monkeypatch.setattr(MemoryPhone, "dial", dial_as_host)


async def test_a_hosts_model_that_reached_only_voicemail_may_call_again(world, as_host):
    caller = await world.caller(back_off_minutes=0)
    answer(world, says("You have reached Juniper Kitchen. Please leave a message after the tone."))

    for _ in range(2):
        assert statuses(await caller.call(NUMBER, table())) == ["voicemail"]


async def test_every_task_that_a_hosts_model_was_given_may_have_been_done(world, as_host):
    caller = await world.caller()
    answer(world, says(BOT))

    report = await caller.call(NUMBER, Message("Hello."), table())

    assert statuses(report) == ["failed", "unknown"]
    with pytest.raises(UsageError, match=REFUSAL):
        await caller.call(NUMBER, table())


@pytest.mark.parametrize(
    ("parting", "status"),
    [
        ("Please call us again during our opening hours. Goodbye.", "failed"),
        ("There was that 6:30 PM, hm. Goodbye.", "unknown"),
        ("Sure, will do. Goodbye.", "unknown"),
    ],
)
async def test_a_goodbye_before_any_time_was_named_leaves_nothing_in_doubt(world, parting, status):
    async def host(leg):
        async with LiveCall(leg, Timeline()) as call:
            talk = Talk(call, pause_s=0.9, keypad=True)
            await call.say(PERSON)
            while "I'd like to book" not in await talk.listen(300):
                pass
            await call.say("What time would you like?")
            await talk.listen(300)
            await call.say(parting)

    answer(world, host)
    task = table(at=None, earliest=friday().date(), latest=friday().date())

    assert statuses(await (await world.caller()).call(NUMBER, task)) == [status]
