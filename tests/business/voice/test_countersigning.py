"""A caller's own receipt for what was agreed by voice."""

import pytest

import offhook
from offhook.protocols.atep.receipt import log_hash, receipt_id, sign_receipt
from offhook.protocols.atep.sentences import caller_hello, spoken_time
from offhook.runtime import clock
from tests.support.dialling import NUMBER, dial, reference_in, tomorrow
from tests.support.parties import CALLER_NUMBER
from tests.support.puppet import Puppet, code


async def agreed(world, caller, business):
    """The call's id, a true receipt for it, and a function that offers a receipt."""
    person = await dial(world, business)
    told = await person.say("Book a check-up tomorrow at ten", "Alex Example", NUMBER, "yes")
    call = (await person.hang_up()).id
    reference, start, party = reference_in(told), tomorrow(business, 10), business.identity.party
    receipt = {
        "session": "c_1",
        "intent": "book",
        "outcome": "booked",
        "outcome_channel": "voice",
        "reference": reference,
        "summary": f"Booked: check-up, {spoken_time(start)}, for Alex Example.",
        "details": {"service": "check-up", "start": start.isoformat()},
        "principal": {"id": "a", "name": "Alex Example", "platform": caller.platform.identity.url},
        "party": {"id": party.id, "name": party.name, "card": business.identity.url},
        "delegation": log_hash([]),
        "disclosures": {"caller": caller_hello("Alex Example", CALLER_NUMBER), "answerer": None},
        "recorded": {"caller": False, "answerer": None},
        "machine_only": False,
        "log_hash": log_hash([]),
        "issued": clock.now().replace(microsecond=0).isoformat(),
        "signatures": {"caller": None, "answerer": None},
    }
    puppet = Puppet(world, caller, business)
    puppet.session = "c_1"

    async def offer(**changes):
        return await puppet.send(
            "receipt", sign_receipt({**receipt, **changes}, "caller", puppet.key)
        )

    return call, receipt, offer


async def test_a_true_receipt_is_countersigned_once_and_labels_the_call(world, caller, clinic):
    call, receipt, offer = await agreed(world, caller, clinic)
    signed = (await offer())["body"]
    assert {**signed, "signatures": None} == {**receipt, "signatures": None}
    assert all(signed["signatures"].values())
    offhook.verify(await clinic.archive.bundle(receipt_id(signed)))
    assert (await clinic.archive.call(call)).label == "receipted"
    assert (await offer())["body"] == signed
    assert code(await offer(summary="Booked.")) == "declined"


async def test_whatever_we_did_not_agree_gets_the_refusal_of_an_unknown_reference(
    world, caller, clinic
):
    _, receipt, offer = await agreed(world, caller, clinic)
    unknown = (await offer(reference="AAAA2222"))["body"]
    assert unknown["code"] == "declined"
    for changes in [
        {"outcome": "cancelled"},
        {"summary": receipt["summary"] + " It is free."},
        {"details": {**receipt["details"], "start": tomorrow(clinic, 11).isoformat()}},
        {"details": {**receipt["details"], "price": 0}},
        {"principal": {**receipt["principal"], "name": "Kim Lee"}},
        {"party": {**receipt["party"], "name": "Another Clinic"}},
        {"owed": 1000},
        {"machine_only": True},
    ]:
        assert (await offer(**changes))["body"] == unknown, changes
    assert [each["signatures"]["caller"] for each in await clinic.archive.receipts()] == [None]


@pytest.mark.parametrize(
    ("hello", "reply"),
    [
        (caller_hello("Alex Example", CALLER_NUMBER), "receipt"),
        (caller_hello("Alex Example", "+14635550177"), "declined"),
        (caller_hello("Alex Example", CALLER_NUMBER) + " He has gout.", "declined"),
    ],
)
async def test_in_healthcare_the_receipt_must_also_name_the_number(world, caller, hello, reply):
    _, _, offer = await agreed(world, caller, await world.business(healthcare=True))
    assert code(await offer(disclosures={"caller": hello, "answerer": None})) == reply
