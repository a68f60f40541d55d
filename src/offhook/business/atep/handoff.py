"""What a session asks of its call: a handoff (ATEP 8.7), or a read-back spoken aloud (6.4)."""

import asyncio
from datetime import timedelta

from offhook.business.atep import receipts
from offhook.business.atep.sessions import LegRequest, Proposal
from offhook.business.atep.step import Step
from offhook.business.business import Business
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.intents import HandoffRequest, HandoffResponse
from offhook.protocols.atep.messages import Result
from offhook.protocols.atep.sentences import sentence
from offhook.protocols.atep.values import Callback
from offhook.runtime import clock

USUAL_HOLD_BUDGET_S = 120
LONGEST_HOLD_BUDGET_S = 240
"""Within the five minutes after which a session on a live call expires."""
SPEAKING_S = 20


async def hand_off(step: Step, request: HandoffRequest) -> None:
    business, session = step.business, step.session
    wants_staff = request.kind == "need_human"
    if wants_staff and not staff_can_answer(business):
        return await _not_available(step, request, "Nobody can come to the phone now.")
    if session.released:
        raise AtepError(
            "needs_human", "A handoff needs a call. Dial again, and resume this session."
        )
    budget = request.hold_budget_seconds
    seconds = min(USUAL_HOLD_BUDGET_S if budget is None else budget, LONGEST_HOLD_BUDGET_S)
    step.may_take += timedelta(seconds=seconds)
    await receipts.check_revocation(business, session.granted)
    loop = asyncio.get_running_loop()
    began = loop.time()
    if not await step.ask_leg(LegRequest("transfer" if wants_staff else "join", seconds=seconds)):
        return await _not_available(step, request, "Nobody picked up in time.")

    details = {
        "kind": request.kind,
        "connected": True,
        "waited_seconds": round(loop.time() - began),
    }
    name = session.granted.delegation.principal.name
    summary = sentence("handed_off", session.hello.language, name=name)
    await receipts.report_done(
        step,
        HandoffResponse.from_wire({"outcome": "handed_off", **details}),
        Proposal(
            intent="handoff", outcome="handed_off", reference=None, summary=summary, details=details
        ),
    )


def staff_can_answer(business: Business) -> bool:
    when = business.settings.human_available
    on_duty = when == "always" or (
        when == "business_hours" and business.schedule.is_open(clock.now())
    )
    return on_duty and business.settings.staff is not None


async def _not_available(step: Step, request: HandoffRequest, reason: str) -> None:
    business, principal = step.business, step.session.granted.delegation.principal
    if request.kind == "need_human":
        await business.inbox.add_unanswered(step.session.id, principal.name, principal.contact)
    callback = Callback(business.settings.numbers[0], business.schedule.next_open(clock.now()))
    response = HandoffResponse("not_available", request.kind, callback=callback, reason=reason)
    step.reply(Result("handoff", response.to_wire()))


async def read_back_aloud(step: Step, summary: str) -> None:
    """Speak the summary before it is confirmed, if a person may have been listening."""
    if not step.session.machine_only and not step.session.released:
        await step.ask_leg(LegRequest("say", summary, SPEAKING_S))
