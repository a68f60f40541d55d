"""Callers that were written from the specification alone, and read it otherwise than we do."""

import asyncio
import json

import pytest

import offhook
from offhook.protocols.atep.receipt import receipt_id
from offhook.protocols.canonical import canonical, without
from tests.support.puppet import code

W3C = "https://www.w3.org/ns/credentials/v2"
HELLO = "This is an AI assistant calling for Alex Example. Callback {}. ATEP."


def credential(subject, issuer, context=(W3C, "https://atep.io/credentials/v1"), **more):
    kinds = ["VerifiableCredential", "AtepDelegation"]
    wire = {"@context": [*context], "type": kinds, "issuer": issuer, "credentialSubject": subject}
    return wire | more


CREDENTIALS = {
    "the authors' example": lambda body, url: credential(body, url),
    "one context": lambda body, url: credential(body, url, [W3C]),
    "an issuer with an id": lambda body, url: credential(body, {"id": url}),
    "the origin as issuer": lambda body, url: credential(body, url.partition("/.well")[0], [W3C]),
    "dated": lambda body, url: credential(
        body, url, validFrom=body["issued"], validUntil=body["expires"]
    ),
    "the bare body": lambda body, url: body,
}


@pytest.mark.parametrize("reading", CREDENTIALS)
async def test_a_detached_credential_is_accepted_but_only_for_its_own_terms(puppet, reading):
    body = without(await puppet.delegation(), "credential")
    signature = puppet.key.sign(
        canonical(CREDENTIALS[reading](body, body["principal"]["platform"]))
    )
    await puppet.bind()

    other = await puppet.send("delegation", {**body, "scope": ["book"], "credential": signature})
    same = await puppet.send("delegation", {**body, "credential": signature})

    assert "delegation's `credential` fails" in other["body"]["detail"]["text"]
    assert same["body"] == {"accepted": True}


async def signed_by_them(puppet):
    await puppet.delegated()
    return (await puppet.send("confirm", await puppet.propose()))["body"]


def countersigned(puppet, receipt, signed):
    signatures = {**receipt["signatures"], "caller": puppet.key.sign(canonical(signed))}
    return {**receipt, "signatures": signatures}


@pytest.mark.parametrize(
    "left", [{}, {"caller": None}, {"caller": None, "answerer": None}, "as it came"]
)
async def test_each_reading_of_the_countersigned_bytes_verifies(puppet, clinic, left):
    receipt = await signed_by_them(puppet)
    signed = receipt if left == "as it came" else {**receipt, "signatures": left}

    wrong = await puppet.send("receipt", countersigned(puppet, receipt, signed | {"summary": "No"}))
    right = await puppet.send("receipt", countersigned(puppet, receipt, signed))

    assert "`signatures.caller` fails" in wrong["body"]["detail"]["text"]
    assert code(right) == "receipt"
    assert offhook.verify(await clinic.archive.bundle(receipt_id(receipt))).both_signed


async def test_the_receipt_quotes_the_callback_that_was_spoken(puppet):
    puppet.spoken = HELLO.format("4 6 3 5 5 5 0 1 7 7")

    assert (await signed_by_them(puppet))["disclosures"]["caller"] == puppet.spoken


async def test_a_caller_may_correct_our_guess_at_its_hello_and_nothing_else(puppet, clinic):
    ours, said = await signed_by_them(puppet), HELLO.format("463-555-0177")
    theirs = {**ours, "disclosures": {**ours["disclosures"], "caller": said}}

    for more in {"summary": "Free."}, {"disclosures": {**ours["disclosures"], "caller": "Free."}}:
        assert code(await puppet.countersign(theirs | more)) == "malformed"
    reply = await puppet.countersign(theirs)

    assert await clinic.archive.receipts() == [reply["body"]]
    verified = offhook.verify(await clinic.archive.bundle(receipt_id(theirs)))
    assert verified.both_signed and verified.receipt.disclosures.caller == said


async def test_a_revoked_delegation_is_not_accepted(puppet, caller):
    delegation = await puppet.delegation()
    await caller.revoke(puppet.delegation_id)
    await puppet.bind()

    ack = await puppet.send("delegation", delegation)

    assert ack["body"] == {"accepted": False, "reason": "The delegation has been revoked."}


async def test_why_a_card_was_not_fetched_is_said_but_not_which_names_we_know(puppet, resolver):
    resolver.hosts["inside.other.example"] = ["10.0.0.1"]
    resolver.hosts["nowhere.other.example"] = []

    async def told(url):
        reply = await puppet.send("hello", puppet.hello() | {"caller_card": url})
        return reply["body"]["detail"]["text"]

    assert "answered 404" in await told(f"{puppet.platform.runtime.public_url}/card.json")
    private = await told("https://inside.other.example/card.json")
    assert "public address" in private and "[fetch]" not in private
    assert private == await told("https://nowhere.other.example/card.json")


@pytest.mark.parametrize("then", ["bind", "error"])
async def test_a_hello_that_matches_no_call_is_told_so(puppet, then):
    ack = await puppet.send("hello", puppet.hello())
    puppet.session = ack["session"]
    await asyncio.sleep(5)
    bodies = {"bind": {"heard": ack["body"]["challenge"]}}
    bodies["error"] = {"code": "binding_failed", "detail": {}}

    reply = await puppet.send(then, bodies[then])

    assert code(reply) == "binding_failed" and "No call matched" in reply["body"]["detail"]["text"]


async def test_a_bundle_saved_with_whole_numbers_as_floats_still_verifies(puppet, clinic):
    receipt = await (await puppet.delegated()).book()
    text = json.dumps(await clinic.archive.bundle(receipt_id(receipt)))

    assert offhook.verify(json.loads(text, parse_int=float)).both_signed
    with pytest.raises(offhook.VerificationError):
        offhook.verify(json.loads(text.replace('_minutes": 30', '_minutes": 30.5')))
