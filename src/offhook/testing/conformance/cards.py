"""Level 0: the card (ATEP 4.1)."""

import re
from contextlib import suppress

from offhook.errors import Unreachable, VerificationError
from offhook.identity.finder import MAX_CARD_BYTES, CardFinder
from offhook.identity.identity import CACHE_SECONDS
from offhook.protocols import signing
from offhook.protocols.atep.card import WELL_KNOWN_PATH, Card, SignedCard, is_hosted_by, origin
from offhook.protocols.canonical import read_object
from offhook.runtime import clock
from offhook.runtime.net.fetch import Fetcher, Reply
from offhook.testing.conformance.findings import Findings

_MAX_AGE = re.compile(r"\bmax-age=([0-9]{1,12})")


async def judge_card(
    findings: Findings, fetcher: Fetcher, finder: CardFinder, url: str, number: str | None
) -> SignedCard:
    """Check the card, and return it for later scenarios, or raise `Stopped`."""
    reply = await fetcher.request("GET", url, max_bytes=MAX_CARD_BYTES)
    findings.require("card-served", reply.status == 200, f"{url} answered {reply.status}.")
    _judge_headers(findings, reply)
    try:
        wire = read_object(reply.body)
        card = Card.from_wire(wire)
    except ValueError as problem:
        raise findings.stop("card-valid", str(problem)) from None
    findings.require("card-valid", card.expires > clock.now(), f"It expired at {card.expires}.")
    try:
        signing.verify_signed(wire, card.keys, card.issued)
    except VerificationError as problem:
        raise findings.stop("card-signed", str(problem)) from None
    findings.check("card-signed", True)
    found = SignedCard(url, card, wire)
    findings.check("card-path", await _is_placed(finder, found), "No platform there signed it.")
    if number:
        findings.check("card-number", number in card.numbers, f"{number} is not in `numbers`.")
    return found


def _judge_headers(findings: Findings, reply: Reply) -> None:
    kind, caching = reply.headers.get("Content-Type", ""), reply.headers.get("Cache-Control", "")
    is_json = kind.partition(";")[0].strip().lower() == "application/json"
    findings.check("card-served", is_json, f"Content-Type is `{kind}`.")
    age = _MAX_AGE.search(caching.lower())
    cached = age and int(age[1]) >= CACHE_SECONDS and "no-store" not in caching.lower()
    findings.check("card-served", cached, f"Cache-Control is `{caching}`.")


async def _is_placed(finder: CardFinder, found: SignedCard) -> bool:
    well_known = origin(found.url) + WELL_KNOWN_PATH
    with suppress(Unreachable, VerificationError):
        return found.url == well_known or is_hosted_by(found, await finder.by_url(well_known))
    return False
