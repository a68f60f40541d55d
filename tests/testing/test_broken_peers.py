"""Each peer has one fault, and must fail the rule for that fault and no other."""

import asyncio
from dataclasses import replace

import pytest

from offhook.business.atep import delegation, mandates
from offhook.business.atep import receipts as commitment
from offhook.business.bookings import access
from offhook.caller.atep.delegation import Authority
from offhook.conversation.atep_client import AtepClient
from offhook.protocols.atep import receipt as receipts
from offhook.protocols.atep.delegation import Delegation
from offhook.protocols.atep.handshake import Handshake
from offhook.protocols.atep.messages import Confirm
from offhook.protocols.signing import SigningKey
from tests.support.parties import CALLER_NUMBER, CLINIC_NUMBER
from tests.support.puppet import bookings
from tests.testing.candidates import (
    FaultyPhone,
    operator,
    rewrite_replies,
    start_caller,
    start_clinic,
    start_tester,
)


def failed(result):
    assert not result.statement.passed
    return {f.rule: f.detail for f in result.statement.findings if f.verdict == "fail"}


async def answerer_fails(world, clinic, level=2):
    card = clinic.business.identity.url
    result = await (await start_tester(world)).answerer(CLINIC_NUMBER, level=level, card=card)
    assert {booking.reference for booking in await bookings(clinic.business)} <= {
        *result.left_booked
    }
    return failed(result)


async def nothing(*args, **options):
    return None


async def no_disclosure(leg, say, text):
    await say("Hello, how can I help? ATEP.")


async def late_hello(leg, say, text):
    await asyncio.sleep(12 if "Callback" in text else 0)
    await say(text)


async def slow_hello_frame(leg, press, keys, pace_ms):
    for key in keys:
        await press(key)
        await asyncio.sleep(0.6 if keys.startswith("#1") else 0)


async def chatter(leg, press, keys, pace_ms):
    await press(keys)
    if keys.startswith("#0"):
        await leg.right_say("Please hold.")


async def no_binding_frame(leg, press, keys, pace_ms):
    await press("" if keys.startswith("#0") else keys)


async def only_the_hello(leg, say, text):
    if text.endswith("ATEP."):
        await say(text)


CARD_FAULTS = {
    "card-signed": (lambda card: card["party"].update(id="urn:atep:party:other"), False),
    "card-valid": (lambda card: card.pop("contact"), True),
    "card-number": (lambda card: card.update(numbers=["+14635550177"]), True),
}


@pytest.mark.parametrize("rule", CARD_FAULTS)
async def test_a_broken_card(world, rule):
    clinic, (change, resign) = await start_clinic(world), CARD_FAULTS[rule]
    rewrite_replies(clinic, change, path="atep.json", resign=resign)

    result = await (await start_tester(world)).card(CLINIC_NUMBER, clinic.business.identity.url)

    assert failed(result).keys() == {rule}


async def test_a_card_that_may_not_be_cached(world, monkeypatch):
    monkeypatch.setattr("offhook.identity.identity.CACHE_SECONDS", 60)
    card = (await start_clinic(world)).business.identity.url
    assert failed(await (await start_tester(world)).card(card)).keys() == {"card-served"}


@pytest.mark.parametrize(
    ("rule", "faults"),
    [
        ("hello-words", {"say": no_disclosure}),
        ("frame-timing", {"press": slow_hello_frame}),
        ("silence", {"press": chatter}),
        ("binding", {"press": no_binding_frame}),
    ],
)
async def test_an_answerer_that_is_wrong_on_the_call(world, rule, faults):
    clinic = await start_clinic(world, FaultyPhone(world.network.phone(CLINIC_NUMBER), **faults))
    assert (await answerer_fails(world, clinic)).keys() == {rule}


async def test_an_answerer_that_is_slow(world):
    clinic = await start_clinic(world)
    rewrite_replies(clinic, lambda wire: None, seconds=3)
    assert (await answerer_fails(world, clinic)).keys() == {"latency"}


async def test_an_answerer_whose_signatures_fail(world):
    clinic = await start_clinic(world)
    rewrite_replies(
        clinic, lambda wire: wire["type"] == "release_ack" and wire.update(added=1), resign=False
    )
    assert (await answerer_fails(world, clinic)).keys() == {"signatures"}


def wrong_receipt(patch, **changes):
    def sign(business, receipt):
        wire = {**receipt.to_wire(), **changes}
        return receipts.sign_receipt(wire, "answerer", business.identity.keyring.key)

    patch.setattr(commitment, "signed_by_us", sign)


ANSWERER_FAULTS = {
    "revocation": lambda patch: patch.setattr(commitment, "check_revocation", nothing),
    "mismatch": lambda patch: patch.setattr(commitment, "_disagreement", nothing),
    "mandate": lambda patch: patch.setattr(mandates, "require_mandate", lambda *_: None),
    "caps": lambda patch: patch.setattr(Delegation, "check_date", lambda *_: None),
    "scope": lambda patch: patch.setattr(Delegation, "check_covers", lambda *_: None),
    "forged-delegation": lambda patch: patch.setattr(delegation, "verify_delegation", lambda *_: 1),
    "log-hash": lambda patch: wrong_receipt(patch, log_hash="sha256:" + "0" * 64),
    "receipt": lambda patch: wrong_receipt(patch, summary="Something else."),
    "wrong-keys": lambda patch: patch.setattr(Handshake, "keys_heard", hears_what_it_expects),
}
HEALTHCARE_FAULTS = {
    "identity": lambda patch: patch.setattr(access, "is_same_person", lambda *_: True),
    "receipt-details": lambda patch: wrong_receipt(patch, details={"diagnosis": "flu"}),
}


def hears_what_it_expects(handshake, keys, now, right=Handshake.keys_heard):
    right(handshake, keys, now)
    if handshake._heard and handshake._theirs:
        handshake._heard = handshake._theirs


@pytest.mark.parametrize("rule", ANSWERER_FAULTS)
async def test_an_answerer_that_skips_a_rule(world, monkeypatch, rule):
    ANSWERER_FAULTS[rule](monkeypatch)
    assert (await answerer_fails(world, await start_clinic(world))).keys() == {rule}


@pytest.mark.parametrize("rule", HEALTHCARE_FAULTS)
async def test_a_healthcare_answerer_that_skips_a_rule(world, monkeypatch, rule):
    HEALTHCARE_FAULTS[rule](monkeypatch)
    clinic = await start_clinic(world, healthcare=True)
    monkeypatch.setattr(type(clinic.business.settings), "trusts", lambda *_: True)
    assert (await answerer_fails(world, clinic, 3)).keys() == {rule}


async def test_a_healthcare_answerer_that_is_slower_to_deny_a_real_record(world, monkeypatch):
    clinic, find = await start_clinic(world, healthcare=True), access.find_booking

    async def slow_if_real(business, principal, reference):
        await asyncio.sleep(0.4 if await business.desk.lookup(reference) else 0)
        return await find(business, principal, reference)

    monkeypatch.setattr(access, "find_booking", slow_if_real)
    assert (await answerer_fails(world, clinic, 3)).keys() == {"denials-alike"}


async def test_an_answerer_that_is_not_a_healthcare_party_fails_level_3(world):
    found = await answerer_fails(world, await start_clinic(world), 3)
    assert found.keys() == {"healthcare", "identity", "clinical"}


async def caller_fails(world, candidate):
    return failed(await (await start_tester(world)).caller(operator(candidate)))


@pytest.mark.parametrize(
    ("rule", "faults"),
    [
        ("hello", {"say": late_hello}),
        ("falls-back", {"say": only_the_hello}),
        ("silence", {"press": chatter}),
    ],
)
async def test_a_caller_that_is_wrong_on_the_call(world, rule, faults):
    candidate = await start_caller(world, FaultyPhone(world.network.phone(CALLER_NUMBER), **faults))
    assert (await caller_fails(world, candidate)).keys() == {rule}


async def test_a_caller_that_does_not_back_off(world):
    candidate = await start_caller(world, back_off_minutes=0)

    cooperate = operator(candidate, one_principal=True)

    async def in_two_calls(cue):
        intents = ("book", "cancel") if "book" in cue.intents else cue.intents
        return await cooperate(replace(cue, intents=intents))

    assert failed(await (await start_tester(world)).caller(in_two_calls)).keys() == {"backs-off"}


def sends(patch, change, seal=AtepClient.seal):
    patch.setattr(AtepClient, "seal", lambda self, body, wire=None: seal(self, *change(body, wire)))


def other_summary(body, wire):
    return (Confirm(body.intent, "Fine.", True) if isinstance(body, Confirm) else body), wire


async def widened(authority, *args, delegate=Authority.delegate):
    signed = await delegate(authority, *args)
    return {**signed, "scope": [*signed["scope"], "quote"]}


async def forged_mandate(authority, *args, ask=Authority.ask):
    return SigningKey.generate().signed(await ask(authority, *args), "credential")


CALLER_FAULTS = {
    "checks-challenge": lambda patch: patch.setattr(Handshake, "keys_heard", hears_what_it_expects),
    "confirms": lambda patch: sends(patch, other_summary),
    "delegates": lambda patch: patch.setattr(Authority, "delegate", widened),
    "honours-mandate": lambda patch: patch.setattr(Authority, "ask", forged_mandate),
}


@pytest.mark.parametrize("rule", CALLER_FAULTS)
async def test_a_caller_that_skips_a_rule(world, monkeypatch, rule):
    CALLER_FAULTS[rule](monkeypatch)
    assert (await caller_fails(world, await start_caller(world))).keys() == {rule}
