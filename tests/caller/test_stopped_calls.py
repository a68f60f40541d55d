"""A caller that is killed or interrupted tells its user what came of it, before asking again."""

import asyncio
import shutil

import pytest
from msgspec import structs

import offhook
from offhook import Book, Cancel, Message
from offhook.caller.pending import AlreadyDone
from offhook.calls.events import Exchanged
from tests.support.meddling import call, statuses
from tests.support.parties import CALLER_NUMBER, PLATFORM
from tests.support.puppet import bookings

MOMENTS = [("us", "confirm"), ("them", "receipt"), ("us", "receipt")]


@pytest.fixture
def config(world):
    return world.config("caller.example", caller={**PLATFORM, "back_off_minutes": 0})


async def stop_at(world, config, clinic, moment, how, *tasks):
    """Returns the settings to start again with. A kill leaves the store as it was just then."""
    killed = structs.replace(config, data=config.data.with_name("killed"))

    def stop(event):
        if isinstance(event, Exchanged) and (event.speaker, event.type) == moment:
            if not killed.data.exists():
                shutil.copytree(config.data, killed.data)
            calling.cancel()

    async with world.open(config, CALLER_NUMBER) as node:
        placing = call(node.caller, clinic, *tasks, on_event=stop, call_id="c_first")
        await asyncio.wait([calling := asyncio.create_task(placing)])
    assert calling.cancelled()
    return killed if how == "kill" else config


@pytest.mark.parametrize(
    ("how", "moment", "seconds"),
    [
        *(("kill", moment, seconds) for moment in MOMENTS for seconds in (0, 70)),
        *(("interrupt", moment, 600) for moment in MOMENTS),
    ],
)
async def test_asking_again_tells_of_the_booking_once_and_makes_no_second(
    world, config, how, moment, seconds
):
    clinic = await world.business()
    config = await stop_at(world, config, clinic, moment, how, Book("check-up"))

    async with world.open(config, CALLER_NUMBER) as node:
        await asyncio.sleep(seconds)
        with pytest.raises(AlreadyDone) as told:
            await call(node.caller, clinic, Book("check-up"))
        (booking,) = await bookings(clinic)
        first = await node.caller.platform.archive.call("c_first")

        assert booking.reference in str(told.value)
        assert first.done and offhook.verify(first.bundle).both_signed
        assert (await call(node.caller, clinic, Book("check-up"))).done  # now on purpose
        assert (await call(node.caller, clinic, Message("Thank you."))).done


async def test_what_was_not_shown_is_told_again(world, config):
    clinic = await world.business()
    async with world.open(config, CALLER_NUMBER) as node:
        await call(node.caller, clinic, Book("check-up"), tell_later=True)
        for _ in range(2):
            with pytest.raises(AlreadyDone) as told:
                await call(node.caller, clinic, Book("check-up"), tell_later=True)
        await node.caller.told(told.value)

        assert (await call(node.caller, clinic, Book("check-up"))).done


@pytest.mark.parametrize(("how", "status"), [("kill", "skipped"), ("interrupt", "failed")])
async def test_a_call_stopped_before_it_asked_is_reported_and_holds_up_nothing(
    world, config, how, status
):
    clinic = await world.business()
    config = await stop_at(world, config, clinic, ("us", "delegation"), how, Book("check-up"))

    async with world.open(config, CALLER_NUMBER) as node:
        await asyncio.sleep(60)

        assert statuses(await node.caller.platform.archive.call("c_first")) == [status]
        assert (await call(node.caller, clinic, Book("check-up"))).done


async def test_a_booking_stands_in_the_report_when_the_next_task_is_declined(world):
    clinic, caller = await world.business(), await world.caller()

    report = await call(caller, clinic, Book("scan"), Cancel())

    assert (report.done, report.partly_done) == (False, True)
    assert report.agreed.startswith("Booked") and report.agreed in " ".join(report.reasons)
