"""The caller's side of a handoff (ATEP 8.7)."""

import asyncio

from offhook.caller.atep.agreement import AtepAgreement
from offhook.caller.atep.unexpected_replies import expect
from offhook.caller.platform import Platform
from offhook.calls.report import Outcome
from offhook.calls.tasks import Handoff, Principal
from offhook.conversation.atep_client import PATIENCE_S, AtepClient
from offhook.conversation.live import LiveCall
from offhook.errors import Unreachable
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.intents import HandoffRequest, HandoffResponse
from offhook.protocols.atep.messages import Result
from offhook.protocols.atep.sentences import sentence, spoken_time
from offhook.protocols.canonical import Json


async def request_handoff(exchange: AtepClient, task: Handoff) -> Json:
    exchange.human_audible = True  # a handoff is always meant for a person's ears (6.6)
    request = HandoffRequest(task.kind, task.reason, task.hold_budget_seconds)
    reply = await exchange.deliver(
        exchange.seal(request), patience=task.hold_budget_seconds + PATIENCE_S
    )
    result = expect(reply, Result)
    if result.intent != "handoff":
        raise AtepError("malformed", f"We asked for a handoff, and they answered {result.intent}.")
    return result.response


async def finish_handoff(
    platform: Platform,
    exchange: AtepClient,
    call: LiveCall,
    principal: Principal,
    task: Handoff,
    agreed: AtepAgreement,
) -> Outcome:
    response = HandoffResponse.from_wire(agreed.response)
    if response.outcome != "handed_off":
        return _not_available(response)
    receipt = await exchange.poll()
    if task.kind == "join_principal":
        # Only we can know that the principal was reached, so we sign only once they were.
        await call.say(sentence("connecting", platform.settings.language, principal=principal.name))
        try:
            async with asyncio.timeout(task.hold_budget_seconds):
                await call.leg.put_through(principal.contact)
        except TimeoutError:
            raise Unreachable(f"{principal.name} did not pick up in time.") from None
    return await platform.settlement.keep(exchange, agreed, receipt)


def _not_available(response: HandoffResponse) -> Outcome:
    summary = response.reason or "Nobody is available."
    if (callback := response.callback) and callback.window:
        summary += f" Call {callback.number} from {spoken_time(callback.window.start)}."
    return Outcome(
        intent="handoff",
        status="not_available",
        done=False,
        summary=summary,
        response=response.to_wire(),
    )
