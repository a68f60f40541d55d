"""Checks the caller's `delegation`, and grants the session what it allows (ATEP 7.1)."""

from contextlib import suppress

from msgspec import structs

from offhook.business.atep.sessions import Grant
from offhook.business.atep.step import Step
from offhook.business.business import Business
from offhook.errors import Unreachable
from offhook.protocols.atep.card import same_origin
from offhook.protocols.atep.delegation import Delegation, terms_digest, verify_delegation
from offhook.protocols.atep.envelope import Envelope
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.messages import DelegationAck
from offhook.protocols.canonical import canonical, digest, read_object
from offhook.runtime import clock

FIRST_LOOK_SECONDS = 0.75
"""Short enough for `delegation_ack` to be the first reply."""
MAX_REVOCATION_BYTES = 4096


async def accept_delegation(step: Step, request: Envelope) -> None:
    delegation, wire = request.expect(Delegation), request.wire["body"]
    business, platform = step.business, delegation.principal.platform
    # Otherwise any business could replay a delegation that it had received.
    if not same_origin(platform, step.session.hello.caller_card):
        problem = "The delegation is from another platform than the caller's."
        raise AtepError("bad_signature", problem)
    authorization = await business.check_signature(
        "The delegation's `credential`",
        platform,
        lambda card: verify_delegation(wire, card, clock.now()),
    )
    delegation.check_in_force(clock.now())
    # Silence is judged before each receipt, when the URL is asked again.
    if await is_revoked(business, delegation, FIRST_LOOK_SECONDS):
        step.reply(DelegationAck(False, "The delegation has been revoked."))
        return
    if business.settings.healthcare and not authorization:
        step.reply(DelegationAck(False, "A healthcare party needs `healthcare_authorization`."))
        return
    step.session.grant = Grant(
        structs.replace(delegation, credential=""),
        digest(canonical(wire)),
        terms_digest(wire),
    )
    step.reply(DelegationAck(True))


async def is_revoked(business: Business, delegation: Delegation, seconds: float) -> bool | None:
    """Whether the delegation is revoked. None if its revocation URL does not say."""
    with suppress(Unreachable, ValueError):
        reply = await business.runtime.fetcher.request(
            "GET", delegation.revocation_url, timeout=seconds, max_bytes=MAX_REVOCATION_BYTES
        )
        said = read_object(reply.body).get("revoked")
        if said is True or (said is False and reply.status == 200):
            return bool(said)
    return None
