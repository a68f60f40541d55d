"""A restored store denies no booking, and vouches for none, until its gap is checked."""

import json

import pytest

from offhook import Book
from offhook.business.quotas import new_reference
from offhook.conversation.records.standing import STANDING_PATH
from offhook.protocols.atep.receipt import receipt_id
from offhook.runtime import clock
from offhook.runtime.store.restoring import mark_checked, mark_restored
from tests.support.meddling import call
from tests.support.parties import CLINIC, CLINIC_NUMBER
from tests.support.puppet import Puppet, code


@pytest.mark.parametrize("healthcare", [False, True])
async def test_a_booking_that_it_lacks_goes_to_a_person(world, healthcare):
    config = world.config("clinic.example", business={**CLINIC, "healthcare": healthcare})
    caller = await world.caller()
    async with world.open(config, CLINIC_NUMBER) as node:
        kept = (await call(caller, node.business, Book("check-up"))).receipt
        await mark_restored(node.runtime.store, clock.timestamp())

    async with world.open(config, CLINIC_NUMBER) as node:
        puppet = await Puppet(world, caller, node.business).delegated()
        url = f"{node.business.card.endpoint}{STANDING_PATH}/{receipt_id(kept)}"

        async def answers():
            standing = await caller.platform.runtime.fetcher.request("GET", url)
            return standing.status, await puppet.ask("cancel", reference=new_reference())

        status, cancelled = await answers()
        assert (status, code(cancelled)) == (503, "needs_human")

        await mark_checked(node.runtime.store)
        status, cancelled = await answers()
        denial = "neither_confirm_nor_deny" if healthcare else "not_found"
        assert status == 200 and denial in json.dumps(cancelled["body"])
        await puppet.call.hang_up()
