"""Gives each intent (ATEP 8) to what answers it, once the delegation is seen to cover it."""

from collections.abc import Awaitable, Callable
from typing import Any

from offhook.business.atep import appointments, enquiries, handoff, mandates, receipts
from offhook.business.atep.asked import Asked
from offhook.business.atep.step import Step
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.intents import REQUESTS, extension_reference
from offhook.protocols.atep.messages import Intent, Result
from offhook.protocols.atep.values import Terms
from offhook.runtime import clock
from offhook.runtime.store import Transaction

_ANSWERS: dict[str, Callable[[Asked, Any], Awaitable[None]]] = {
    "availability": appointments.availability,
    "book": appointments.book,
    "reschedule": appointments.reschedule,
    "cancel": appointments.cancel,
    "quote": enquiries.quote,
    "message": enquiries.message,
    "handoff": lambda asked, request: handoff.hand_off(asked.step, request),
}


async def answer(step: Step, intent: Intent) -> None:
    name = intent.intent
    await receipts.withdraw(step)  # a session has one hold at a time
    step.session.waiting = None
    if name not in _ANSWERS and name not in step.business.extensions:
        raise AtepError("out_of_scope", f"We do not serve {name}.")
    step.session.granted.delegation.check_covers(name, clock.now())
    if name in _ANSWERS:
        await _ANSWERS[name](Asked(step, intent), REQUESTS[name].from_wire(intent.request))
    else:
        await _extension(Asked(step, intent))


async def _extension(asked: Asked) -> None:
    business, name = asked.business, asked.intent.intent
    caller = await business.finder.by_url(asked.session.hello.caller_card)
    if name not in caller.card.intents:
        raise AtepError("out_of_scope", f"{name} is not listed in your card.")
    method, request = business.extensions[name], asked.intent.request
    await receipts.check_revocation(business, asked.grant)
    if terms_of := getattr(method, "terms", None):
        await _use_mandate(asked, await business.ask_desk(terms_of(asked.desk, request)))
    asked.step.reply(Result(name, await business.ask_desk(method(request, asked.principal))))


async def _use_mandate(asked: Asked, terms: Terms | None) -> None:
    """An extension has no `confirm`, so its mandate and fee are spent before the desk acts."""
    if terms is None:
        return
    business, session = asked.business, asked.session
    reference = extension_reference(asked.intent.request, session.id)
    await asked.authorize(reference, terms.text, terms.fee)
    approval, session.approval = session.approval, None
    assert approval

    async def spend(tx: Transaction) -> None:
        await business.claims.spend(tx, asked.grant, 0, terms.fee)
        await mandates.use_up(tx, business, approval)

    await asked.step.save(spend)
