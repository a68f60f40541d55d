"""Whom a business serves, what it keeps, and for how long."""

import asyncio
from datetime import timedelta

import pytest

from offhook import Book, Desk, Extension, Message, Money, Principal, cli, extension
from offhook.business.quotas import new_reference
from offhook.caller.backoff import MustWait
from offhook.errors import StoreError, UsageError
from offhook.protocols.atep import delegation
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.sentences import answerer_hello, caller_hello
from offhook.protocols.atep.values import Terms
from offhook.protocols.signing import SigningKey
from offhook.runtime import clock
from tests.support.meddling import call, on_disk, statuses
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER
from tests.support.puppet import Puppet, at, bookings, code

MESSAGE = {"text": "Thank you.", "callback": {"number": CALLER_NUMBER}, "urgency": "routine"}
SAM = Principal("Sam Example", "+14635550143")


@pytest.mark.parametrize("accepts", ["no", "verified_only"])
async def test_a_declined_request_is_not_tried_again(world, caller, accepts):
    clinic = await world.business(accepts_agents=accepts)

    assert statuses(await call(caller, clinic, Book("check-up"))) == ["declined"]

    await asyncio.sleep(3600)
    with pytest.raises(MustWait, match="declined this very request"):
        await call(caller, clinic, Book("check-up"))


async def test_a_caller_waits_ten_minutes_for_each_principal_and_is_told_until_when(caller, clinic):
    await call(caller, clinic, Book("check-up"))

    with pytest.raises(MustWait, match="You can call again at") as wait:
        await call(caller, clinic, Message("Thank you."))

    assert (await call(caller, clinic, Book("check-up"), principal=SAM)).done
    await asyncio.sleep((wait.value.until - clock.now()).total_seconds() + 1)
    assert (await call(caller, clinic, Message("Thank you."))).done


async def test_a_platform_over_its_rate_is_told_when_to_retry_and_waits(world, caller):
    clinic = await world.business(sessions_per_minute=1)
    await call(caller, clinic, Book("check-up"))

    assert statuses(await call(caller, clinic, Book("scan"), principal=SAM)) == ["rate_limited"]

    with pytest.raises(MustWait, match="slow down"):
        await call(caller, clinic, Book("scan"), principal=SAM)


async def test_do_not_call_holds_for_the_declared_period_on_both_sides(world, caller):
    clinic = await world.business(do_not_call_days=2)
    await clinic.do_not_call.add("agents.caller.example")

    assert statuses(await call(caller, clinic, Book("check-up"))) == ["do_not_call"]

    await asyncio.sleep(47 * 3600)
    with pytest.raises(MustWait, match="asked us not to call"):
        await call(caller, clinic, Book("check-up"), principal=SAM)
    await asyncio.sleep(3600)
    assert (await call(caller, clinic, Book("check-up"))).done


def test_the_command_sets_lists_and_lifts_do_not_call(tmp_path, capsys):
    path = tmp_path / "offhook.toml"
    path.write_text(
        f'[business]\nname = "Clinic"\nemail = "it@clinic.example"\nnumbers = ["{CLINIC_NUMBER}"]\n'
        '[business.desk]\ntimezone = "UTC"\nhours = { mon = "09:00-17:00" }\n'
        'services = [{ id = "visit", name = "Visit", minutes = 30 }]\n'
    )

    def run(*arguments):
        return cli.run(["do-not-call", *arguments, "--config", str(path)]), capsys.readouterr().out

    assert run("add", "https://Agents.Caller.example/.well-known/atep.json")[0] == 0
    assert run("list")[1].endswith("  caller.example\n")
    assert run("add", CALLER_NUMBER)[0] == 2
    assert [run("remove", "caller.example")[0] for _ in range(2)] == [0, 1]
    assert run("list") == (0, "")


async def test_an_emergency_is_refused_on_both_sides(puppet, caller, clinic):
    with pytest.raises(UsageError, match="Call them, or the emergency services, directly"):
        await call(caller, clinic, Message("There is a gas leak."))

    await puppet.delegated()
    assert code(await puppet.ask("message", **{**MESSAGE, "urgency": "high"})) == "malformed"
    refusal = await puppet.ask("message", **{**MESSAGE, "text": "There is a gas leak."})
    assert (code(refusal), "directly" in refusal["body"]["detail"]["text"]) == ("declined", True)
    assert await clinic.inbox.messages() == []


async def test_the_desk_hears_of_a_message_only_once_it_is_on_disk(puppet, clinic, monkeypatch):
    stored_by_then = []

    async def take_message(reference, name, message):
        stored_by_then.append([taken.reference for taken in await clinic.inbox.messages()])

    async def disk_full(*_):
        raise StoreError("The disk is full.")

    clinic.desk.take_message = take_message
    await puppet.delegated()
    with monkeypatch.context() as patch:
        patch.setattr(clinic.archive, "add_receipt", disk_full)
        assert "sig" not in await puppet.ask("message", **MESSAGE)

    taken = await puppet.ask("message", **MESSAGE)
    await asyncio.sleep(5)

    assert stored_by_then == [[taken["body"]["response"]["reference"]]]


class ParkingDesk(Desk):
    async def availability(self, request):
        return []

    async def commit(self, booking):
        return False

    @extension("x-acme-parking")
    async def parking(self, request, principal):
        return {"space": request["floor"] * 100, "for": principal.name}

    async def valet_terms(self, request):
        return Terms("A valet parks it.", Money(15, "USD"))

    @extension("x-acme-valet", terms=valet_terms)
    async def valet(self, request, principal):
        self.parked += 1
        return {}

    parked = 0


async def test_an_extension_with_terms_needs_a_mandate_each_time_within_the_cap(world):
    clinic = await world.business(own_desk=ParkingDesk())
    caller = await world.caller(extensions=["x-acme-valet"], back_off_minutes=0)
    valet, asked = Extension("x-acme-valet", {}), []

    async def approver(question):
        asked.append(question.terms.fee.amount)
        await asyncio.sleep(5)
        return True

    assert (await call(caller, clinic, valet)).outcomes[0].status == "mandate_required"
    options = {"approver": approver, "max_spend": Money(40, "USD")}
    report = await call(caller, clinic, valet, valet, valet, **options)

    assert [each.status for each in report.outcomes][1:] == ["answered", "delegation_insufficient"]
    assert (asked, clinic.desk.parked) == ([15, 15], 2)


async def test_an_extension_is_served_only_if_both_cards_list_it(world, caller):
    clinic = await world.business(own_desk=ParkingDesk())
    listing = await world.caller("other.example", extensions=["x-acme-parking"])
    parking = Extension("x-acme-parking", {"floor": 2})

    served = await call(listing, clinic, parking)

    assert served.outcomes[0].response == {"space": 200, "for": "Alex Example"}
    puppet = await Puppet(world, caller, clinic).delegated(scope=["x-acme-parking", "x-acme-wash"])
    assert code(await puppet.ask("x-acme-parking", floor=2)) == "out_of_scope"
    assert code(await puppet.ask("x-acme-wash")) == "out_of_scope"
    with pytest.raises(UsageError, match="does not list"):
        await call(caller, clinic, parking)


async def test_a_thousand_minted_platforms_share_one_quota_and_a_trusted_one_still_books(
    world, caller
):
    known = await world.caller("platform.example")
    clinic = await world.business(trusted=[known.platform.identity.url], stranger_bookings=2)
    until = clock.now() + timedelta(minutes=2)

    async def hold(number):
        card = f"https://minted-{number}.example/.well-known/atep.json"
        principal = delegation.DelegatingPrincipal("p", "Alex Example", CALLER_NUMBER, card)
        await clinic.runtime.store.run(
            lambda tx: clinic.claims.add(tx, new_reference(), principal, "holds", until)
        )

    held = await asyncio.gather(*map(hold, range(1000)), return_exceptions=True)

    assert held.count(None) == 10
    assert {refusal.code for refusal in held if isinstance(refusal, AtepError)} == {"needs_human"}
    assert statuses(await call(caller, clinic, Book("scan"))) == ["needs_human"]
    assert (await call(known, clinic, Book("scan"))).done
    await asyncio.sleep(600)
    others = [await world.caller(f"{name}.example") for name in ("other", "hooks", "push")]
    reports = [await call(other, clinic, Book("check-up")) for other in others]
    assert [statuses(report) for report in reports] == [["booked"], ["booked"], ["needs_human"]]


async def test_a_hosted_business_sees_nothing_of_another_s(world, caller):
    second = {**CLINIC, "name": "Birch Lane Clinic", "numbers": ["+14635550101"]}
    config = world.config("platform.example", businesses={"cedar": CLINIC, "birch": second})
    node = await world.stack.enter_async_context(world.open(config, CLINIC_NUMBER))
    world.network.listen("+14635550101", node.parties.answer)
    cedar, birch = node.parties.businesses.values()
    there = await Puppet(world, caller, cedar).delegated()
    receipt = await there.book()
    await there.ask("message", **MESSAGE)
    await cedar.do_not_call.add("caller.example")

    here = await Puppet(world, caller, birch).delegated()

    reply = await here.ask("cancel", reference=receipt["reference"])
    assert reply["body"]["response"] == {"outcome": "not_found"}
    assert code(await here.countersign(receipt)) == "malformed"
    there.endpoint = here.endpoint
    assert await there.poll() is None
    assert code(await there.send("release", {})) == "expired"
    assert await birch.archive.receipts() == await birch.inbox.messages() == []
    assert await bookings(birch) == []
    assert (await here.book(at(cedar)))["details"] == receipt["details"]


async def test_after_the_retention_period_no_byte_of_a_person_is_left_on_either_side(world):
    clinic = await world.business(retention_days=1, records=True)
    caller = await world.caller(retention_days=1, records=True)
    runtimes = (clinic.runtime, caller.platform.runtime)
    await call(caller, clinic, Book("check-up"), Message("Thank you."), principal=SAM)

    await asyncio.sleep(23 * 3600)
    assert (
        len(await clinic.archive.receipts()) == len(await caller.platform.archive.receipts()) == 2
    )
    assert all(b"Sam Example" in on_disk(runtime) for runtime in runtimes)
    await asyncio.sleep(24 * 3600)

    for runtime in runtimes:
        assert b"Sam Example" not in on_disk(runtime) and b"5550143" not in on_disk(runtime)


@pytest.mark.parametrize("language", ["en", "fr", "es"])
def test_a_hello_keeps_every_element_in_each_language(language):
    plain = caller_hello("Alex Example", CALLER_NUMBER, language)
    recorded = caller_hello("Alex Example", CALLER_NUMBER, language, records=True)
    cloned = caller_hello("Alex Example", CALLER_NUMBER, language, synthetic_voice=True)

    for hello in (plain, recorded, cloned):
        assert "Alex Example" in hello and "4 6 3 5 5 5 0 1 4 2" in hello
        assert (" AI " in hello or " IA " in hello) and hello.endswith(" ATEP.")
    assert len({plain, recorded, cloned}) == 3


def test_the_english_hellos_are_the_frozen_ones():
    assert caller_hello("Sohel S.", "+17755550134") == (
        "This is an AI assistant calling for Sohel S. Callback 7 7 5 5 5 5 0 1 3 4. ATEP."
    )
    assert answerer_hello("This is our AI assistant.", records=True, synthetic_voice=True) == (
        "This is our AI assistant. I am using a synthetic voice. This call is recorded. ATEP."
    )


async def test_an_unknown_key_fetches_the_card_again_at_most_once_a_minute(puppet, clinic):
    await puppet.delegated()
    fetcher, fetches = clinic.runtime.fetcher, []
    request = fetcher.request
    fetcher.request = lambda *args, **options: fetches.append(args) or request(*args, **options)
    puppet.key = SigningKey.generate()

    for _ in range(2):
        await asyncio.sleep(61)
        assert {code(await puppet.send("release", {})) for _ in range(5)} == {"bad_signature"}

    assert len(fetches) == 2


@pytest.mark.parametrize("name", ["Cedar\u00a0Grove", "Cedar  Grove ", "Cedar\u202fGrove"])
async def test_a_pasted_name_is_read_as_a_typed_one(world, name):
    clinic, caller = await world.business(name=name), await world.caller(name=name)

    assert (await call(caller, clinic, Book("check-up"))).receipt["party"]["name"] == "Cedar Grove"
