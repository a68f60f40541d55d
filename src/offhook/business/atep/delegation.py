"""Checks the caller's `delegation`, and grants the session what it allows (ATEP 7.1)."""

from msgspec import structs

from offhook.business.atep.sessions import Grant
from offhook.business.atep.step import Step
from offhook.errors import Unreachable, VerificationError
from offhook.protocols.atep.card import same_origin
from offhook.protocols.atep.delegation import Delegation, terms_digest, verify_delegation
from offhook.protocols.atep.envelope import Envelope
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.messages import DelegationAck
from offhook.protocols.canonical import canonical, digest
from offhook.runtime import clock


async def accept_delegation(step: Step, request: Envelope) -> None:
    delegation, wire = request.expect(Delegation), request.wire["body"]
    business, platform = step.business, delegation.principal.platform
    try:
        # Otherwise any business could replay a delegation that it had received.
        if not same_origin(platform, step.session.hello.caller_card):
            raise VerificationError("The delegation is from another platform than the caller's.")
        authorization = await business.finder.checked(
            platform, lambda card: verify_delegation(wire, card, clock.now())
        )
    except Unreachable:
        raise AtepError(
            "bad_signature", "The card of the principal's platform is not there."
        ) from None
    except VerificationError as problem:
        raise AtepError("bad_signature", str(problem)) from None
    delegation.check_in_force(clock.now())
    if business.settings.healthcare and not authorization:
        step.reply(DelegationAck(False, "A healthcare party needs `healthcare_authorization`."))
        return
    step.session.grant = Grant(
        structs.replace(delegation, credential=""),
        digest(canonical(wire)),
        terms_digest(wire),
    )
    step.reply(DelegationAck(True))
