"""No single reading of the clock destroys data."""

import asyncio
from contextlib import contextmanager
from datetime import timedelta
from unittest.mock import patch

import pytest

from offhook import Book, Message
from offhook.errors import UsageError
from offhook.runtime import clock
from offhook.server.doctor.store import check_store
from tests.support.meddling import Outage, call, statuses
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER, PLATFORM
from tests.support.puppet import bookings

HOUR, DAY = 3600, 86400


@contextmanager
def clock_off_by(days):
    true = clock.source
    with patch.object(clock, "source", lambda: true() + days * DAY):
        yield


async def kept(clinic):
    found = await bookings(clinic), await clinic.archive.receipts(), await clinic.inbox.messages()
    return [*map(len, found), (await clinic.archive.tally()).calls]


@pytest.mark.parametrize("upgraded", [False, True])
async def test_starts_with_the_clock_far_ahead_delete_nothing_and_say_so(
    world, database, caplog, upgraded
):
    config = world.config("clinic.example", business=CLINIC, database=database)
    caller = await world.caller()
    async with world.open(config, CLINIC_NUMBER) as node:
        next_week = Book("check-up", earliest=clock.now() + timedelta(days=7))
        await call(caller, node.business, next_week, Message("Thank you."))
        await asyncio.sleep(1)
        if upgraded:  # the release kept no reading
            await node.runtime.store.execute("DELETE FROM trusted_time")

    for days in 800, 800, 0, 500:
        with clock_off_by(days):
            async with world.open(config, CLINIC_NUMBER):
                await asyncio.sleep(1.5 * HOUR)
            assert len(await check_store(config)) == bool(days)

    async with world.open(config, CLINIC_NUMBER) as node:
        assert await kept(node.business) == [1, 2, 1, 1]
    assert "days ahead of the store's own date" in caplog.text


async def test_after_a_long_stop_records_go_once_the_operator_trusts_the_clock(world):
    config = world.config("clinic.example", business=CLINIC)
    async with world.open(config, CLINIC_NUMBER) as node:
        await call(await world.caller(), node.business, Book("check-up"))

    with clock_off_by(800):
        async with world.open(config, CLINIC_NUMBER) as node:
            await node.runtime.trusted_time.accept_clock()
            await asyncio.sleep(1.5 * HOUR)
            assert await kept(node.business) == [0, 0, 0, 0]


async def test_a_caller_whose_clock_was_ahead_still_settles_what_it_had_sent(world):
    clinic, config = await world.business(), world.config("caller.example", caller=PLATFORM)
    async with world.open(config, CALLER_NUMBER) as node:
        Outage(node.caller, b'"type":"confirm"')
        report = await call(node.caller, clinic, Book("scan"))
    with clock_off_by(800):
        async with world.open(config, CALLER_NUMBER) as node:
            Outage(node.caller, None).down = True
            await asyncio.sleep(30)

    async with world.open(config, CALLER_NUMBER) as node:
        await asyncio.sleep(600)
        assert statuses(await node.caller.platform.archive.call(report.id)) == ["booked"]
        with pytest.raises(UsageError, match="went through"):
            await call(node.caller, clinic, Book("scan"))
