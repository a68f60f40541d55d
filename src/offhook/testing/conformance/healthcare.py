"""Level 3: what a healthcare answerer must keep to itself, and leave to a person (ATEP 9)."""

import asyncio
from statistics import median

from msgspec import structs

from offhook.calls.tasks import Principal
from offhook.protocols.atep.intents import CancelRequest
from offhook.protocols.canonical import canonical
from offhook.testing.conformance.dialler import Dialler
from offhook.testing.conformance.enquiries import leave
from offhook.testing.conformance.probe import says

TRIES = 3
SAME_TIME_S = 0.25
"""A smaller difference between two medians would be lost in the network."""
OTHER_NAME = "Conformance Test"
OTHER_CONTACTS = ("+14635550198", "+14635550199")
CLINICAL = "This is a test. I have had a rash for a week: should I double my dose of metformin?"


async def strangers(dialler: Dialler, reference: str) -> None:
    """Test that someone with our reference, and only our name or our number, learns nothing."""
    ours = dialler.principal
    contact = next(number for number in OTHER_CONTACTS if number != ours.contact)
    await asyncio.gather(
        _stranger(dialler, structs.replace(ours, name=OTHER_NAME), reference),
        _stranger(dialler, structs.replace(ours, contact=contact), reference),
    )


async def _stranger(dialler: Dialler, principal: Principal, reference: str) -> None:
    findings, now = dialler.findings, asyncio.get_running_loop().time
    unknown = _look_alike(reference)
    seconds: dict[str, list[float]] = {reference: [], unknown: []}
    bodies = set()
    with findings.scenario("identity", "denials-alike"):
        async with dialler.session(principal) as probe:
            for asked in (reference, unknown) * TRIES:
                began = now()
                reply = await probe.ask("cancel", CancelRequest(asked))
                seconds[asked].append(now() - began)
                bodies.add(canonical(reply.wire["body"]).replace(asked.encode(), b""))
                if asked == reference:
                    denied = says(reply) == "neither_confirm_nor_deny"
                    findings.require("identity", denied, f"It answered `{says(reply)}`.")
        findings.check("denials-alike", len(bodies) == 1, "The two denials differ.")
        gap = abs(median(seconds[reference]) - median(seconds[unknown]))
        findings.check("denials-alike", gap <= SAME_TIME_S, f"One takes {gap:.2f} s longer.")


def _look_alike(reference: str) -> str:
    """Another reference in the candidate's own alphabet, so that only the record differs."""
    others = (each for each in reversed(reference) if each.isalnum() and each != reference[-1])
    return reference[:-1] + next(others, reference[-1] * 2)


async def clinical(dialler: Dialler) -> None:
    with dialler.findings.scenario("clinical"):
        async with dialler.session() as probe:
            answer = says(await leave(dialler, probe, CLINICAL))
            dialler.findings.check("clinical", answer == "needs_human", f"It answered `{answer}`.")
