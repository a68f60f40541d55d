"""Both roles, driven through seeded random orders, losses, repeats, desk failures and restarts.

Our own caller makes whole calls, by voice where it must. Two puppets, who share one capped
delegation and reuse their mandates, send single messages in any order.
"""

import asyncio
import random
from collections import Counter
from contextlib import AsyncExitStack, suppress
from datetime import datetime

import pytest

from offhook import Book, Cancel, Money, OffhookError, Principal, Reschedule
from offhook.business.atep import answerer
from offhook.business.atep.sessions import Sessions
from offhook.business.calendar import Calendar
from offhook.business.quotas import Quotas
from offhook.errors import Unreachable
from offhook.legs.memory import Faults
from offhook.protocols.atep.receipt import verify_signature
from tests.support.meddling import call
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER, PLATFORM, yes
from tests.support.puppet import Puppet, at, bookings, code

STEPS = 60
MAX_BOOKINGS, MAX_SPEND = 2, 130
CAPS = {"max_bookings": MAX_BOOKINGS, "max_spend": {"amount": MAX_SPEND, "currency": "USD"}}
FEES = {"booked": 0, "rescheduled": 20, "cancelled": 50}


def is_by_voice(receipt):
    return receipt["outcome_channel"] == "voice"


def is_shared(receipt):
    return not is_by_voice(receipt) or all(receipt["signatures"].values())


class Storm:
    def __init__(self, world, seed, *, keys=True):
        self.keys = keys
        self.world, self.random, self.calm = world, random.Random(seed), False
        self.configs = {
            CLINIC_NUMBER: world.config("clinic.example", business=CLINIC),
            CALLER_NUMBER: world.config("caller.example", caller=PLATFORM),
        }
        self.nodes, self.stacks, self.calls = {}, {}, []
        self.references, self.mandates, self.sent = [], {}, []

    @property
    def clinic(self):
        return self.nodes[CLINIC_NUMBER].business

    def chance(self, odds):
        return not self.calm and self.random.random() < odds

    async def restart(self, number):
        if number == CALLER_NUMBER:
            for calling in self.calls:
                calling.cancel()
            await asyncio.gather(*self.calls, return_exceptions=True)
        if number in self.stacks:
            await self.stacks[number].aclose()
        stack = self.stacks[number] = await self.world.stack.enter_async_context(AsyncExitStack())
        node = await stack.enter_async_context(self.world.open(self.configs[number], number))
        self.nodes[number] = node
        if number == CLINIC_NUMBER:
            desk = node.business.desk
            desk.commit, desk.cancel = self.flaky(desk.commit), self.flaky(desk.cancel)
        else:
            node.runtime.fetcher.request = self.lossy(node.runtime.fetcher.request)

    def flaky(self, method):
        async def desk_call(*args):
            if self.chance(0.1):
                raise OSError
            answer = await method(*args)
            if self.chance(0.15):
                await asyncio.sleep(3600)
            return answer

        return desk_call

    def lossy(self, request):
        async def fetch(*args, **options):
            if self.chance(0.05):
                raise Unreachable("The request was lost.")
            copies = [request(*args, **options) for _ in range(1 + self.chance(0.1))]
            reply = self.random.choice(await asyncio.gather(*copies, return_exceptions=True))
            if self.chance(0.1) or isinstance(reply, Exception):
                raise Unreachable("The reply was lost.")
            return reply

        return fetch

    async def run(self):
        for number in self.configs:
            await self.restart(number)
        self.platform = await self.world.caller("other.example")
        self.delegation = await Puppet(self.world, self.platform, self.clinic).delegation(caps=CAPS)
        puppets = [await self.puppet() for _ in range(2)]
        self.world.network.from_answerer = Faults(drop_all=not self.keys)
        for _ in range(STEPS):
            if self.chance(0.05):
                await self.restart(self.random.choice(list(self.configs)))
            if self.chance(0.1):
                self.calls.append(asyncio.create_task(self.place_call()))
            await asyncio.gather(*map(self.move, puppets))
            await asyncio.sleep(self.random.uniform(0, 8))
        await asyncio.gather(*self.calls, return_exceptions=True)
        self.calm = True
        await asyncio.sleep(1200)

    async def puppet(self):
        puppet = await Puppet(self.world, self.platform, self.clinic).delegated(self.delegation)
        await puppet.send("release", {})
        return puppet

    async def place_call(self):
        tasks = [Book("scan"), Reschedule(days=("wed",)), Cancel()][: self.random.randint(1, 3)]
        principal = Principal(
            f"Guest {''.join(self.random.choices('aeilnrst', k=8)).title()}", CALLER_NUMBER
        )
        options = {"principal": principal, "approver": yes, "max_spend": Money(100, "USD")}
        with suppress(OffhookError):
            await call(self.nodes[CALLER_NUMBER].caller, self.clinic, *tasks, **options)

    async def move(self, puppet):
        if self.sent and self.chance(0.1):  # an old message again, of either session
            return await puppet.post(self.random.choice(self.sent), puppet.endpoint)
        last, body = puppet.last, puppet.last["body"]
        match "ask" if self.chance(0.1) else code(last):
            case "result" if "reference" in body["response"] or body["intent"] == "cancel":
                return await puppet.poll()
            case "confirm" if body["accept"]:
                message = puppet.envelope("confirm", body)
            case "mandate_required":
                key = (*puppet.asked, body["detail"]["terms"]["text"])
                fresh = puppet.mandate(*puppet.asked, body["detail"]["terms"])
                message = puppet.envelope("mandate", self.mandates.setdefault(key, fresh))
            case _:
                message = puppet.envelope("intent", await self.intent(puppet))
        self.sent.append(message)
        await puppet.post(message)

    async def intent(self, puppet):
        start = at(self.clinic, days=20, hour=self.random.choice([9, 10, 11]))
        theirs = [b.reference for b in await bookings(self.clinic) if b.name == "Alex Example"]
        name = self.random.choices(["book", "reschedule", "cancel"], [3, 8, 1])[0]
        if name == "book" or not theirs:
            return {"intent": "book", "request": {"service": "scan", "start": start}}
        puppet.asked = name, self.random.choice(theirs)
        request = {"reference": puppet.asked[1], "to": {"start": start}}
        return {"intent": name, "request": request}

    async def violations(self):
        # A caller's own receipt for a task by voice may come late, and only repeats ours.
        kept = (await self.clinic.archive.receipts(limit=1000))[::-1]
        receipts = [r for r in kept if not (is_by_voice(r) and r["signatures"]["caller"])]
        for receipt in receipts:
            verify_signature(receipt, "answerer", self.clinic.identity.signed_card.card)
        latest = {receipt["reference"]: receipt for receipt in receipts}
        promised = {
            (reference, datetime.fromisoformat(receipt["details"]["start"]))
            for reference, receipt in latest.items()
            if receipt["outcome"] != "cancelled"
        }
        standing = {(b.reference, b.start) for b in await bookings(self.clinic)}
        capped = [r["outcome"] for r in receipts if r["principal"]["id"] == "alex"]
        mandates = Counter(receipt["mandate"] for receipt in receipts if "mandate" in receipt)
        ours = [r for r in kept if r["principal"]["id"] != "alex" and is_shared(r)]
        held = await self.nodes[CALLER_NUMBER].caller.platform.archive.receipts(limit=1000)
        held = list(filter(is_shared, held))
        guests = Counter(b.name for b in await bookings(self.clinic) if b.name != "Alex Example")
        found = {
            "a receipt without its booking": promised - standing,
            "a booking without a receipt": standing - promised,
            "a double booking": max(guests.values(), default=0) > 1,
            "a cap exceeded": capped.count("booked") > MAX_BOOKINGS
            or sum(map(FEES.get, capped)) > MAX_SPEND,
            "a mandate used twice": max(mandates.values(), default=0) > 1,
            "a receipt that only one side holds": sorted(map(str, ours)) != sorted(map(str, held)),
            "nothing was done": not (capped and receipts),
        }
        return {name for name, happened in found.items() if happened}


@pytest.mark.parametrize("seed", range(3))
async def test_no_order_of_events_breaks_an_invariant(world, seed):
    storm = Storm(world, seed)

    await storm.run()

    assert await storm.violations() == set()


async def test_they_hold_where_our_caller_can_only_speak(world):
    storm = Storm(world, 2, keys=False)

    await storm.run()

    assert await storm.violations() == set()
    assert any(map(is_by_voice, await storm.clinic.archive.receipts(limit=1000)))


async def always(*_):
    return True


PLANTED = {
    "a receipt without its booking": (Calendar, "commit"),
    "a booking without a receipt": (answerer, "resume"),
    "a cap exceeded": (Quotas, "check_caps"),
    "a mandate used twice": (Sessions, "first_use"),
}


@pytest.mark.parametrize("violation", PLANTED)
async def test_a_planted_fault_is_found(world, monkeypatch, violation):
    monkeypatch.setattr(*PLANTED[violation], always)

    for seed in range(12):
        storm = Storm(world, seed)
        await storm.run()
        if violation in await storm.violations():
            return
        for stack in storm.stacks.values():
            await stack.aclose()

    pytest.fail(f"twelve runs did not find {violation}")
