"""Keeps clinical words out of a healthcare party's store, and emergencies out of ATEP (8.6, 9)."""

import re
from collections.abc import Iterator
from functools import cache
from typing import get_args

import msgspec

from offhook.business.atep.step import Step
from offhook.business.quotas import REFERENCE_ALPHABET, REFERENCE_LENGTH
from offhook.conversation.screening import CALL_DIRECTLY, is_about_scheduling, is_emergency
from offhook.protocols.atep.envelope import Envelope
from offhook.protocols.atep.errors import AtepError, Code
from offhook.protocols.atep.intents import INTENTS, REQUESTS, HandoffKind
from offhook.protocols.atep.messages import BODIES, Intent
from offhook.protocols.atep.values import Day, TimeOfDay

FOR_A_PERSON = (
    "We keep only words that are plainly about scheduling, so this was not stored. "
    "Send `handoff` with a reason such as: The caller asks for a person."
)

_SCREENED = ("intent", "handoff", "confirm", "mandate", "release", "fallback", "error")
_CHOICES = frozenset(
    {
        *INTENTS,
        "routine",
        *(c for kind in (Day, TimeOfDay, HandoffKind, Code) for c in get_args(kind)),
    }
)
_TIME = re.compile(r"[0-9]{4}-[0-9-]{5}[Tt ][0-9:.]+([Zz]|[+-][0-9:]+)")
_TOKENS = {
    "reference": re.compile(f"[{REFERENCE_ALPHABET}]{{{REFERENCE_LENGTH}}}|[A-Z]?[0-9-]+"),
    **dict.fromkeys(("number", "contact"), re.compile(r"\+[0-9]+")),
    "currency": re.compile(r"[A-Z]{3}"),
    "log_hash": re.compile(r"sha256:[0-9a-f]{64}"),
    "credential": re.compile(r"[\w-]+\.\.[\w-]+"),
}


def withheld(step: Step, request: Envelope) -> AtepError | None:
    """The refusal of a message that a healthcare party must not store, even in its log."""
    if not step.business.settings.healthcare or request.type not in _SCREENED:
        return None
    served = step.business.card.intents
    if isinstance(request.body, Intent) and request.body.intent not in served:
        return AtepError("out_of_scope", "We do not serve that intent.", unlogged=True)
    texts = list(_free_text(request.wire["body"], "", _our_own_words(step)))
    if any(map(is_emergency, texts)):
        return AtepError("needs_human", CALL_DIRECTLY, unlogged=True)
    names = _providers(step)
    if grant := step.session.grant:
        names.append(grant.delegation.principal.name)
    if all(is_about_scheduling(text, names) for text in texts):
        return None
    return AtepError("needs_human", FOR_A_PERSON, unlogged=True)


def asks_for_a_person(step: Step, request: Envelope) -> bool:
    """Whether a live caller asks for a person, which is served (9) whatever the reason."""
    handoff = request.type == "handoff" or getattr(request.body, "intent", None) == "handoff"
    return handoff and request.type != "confirm" and not step.session.released


def refuse_emergency(step: Step, intent: Intent) -> None:
    """Refuse a request that tells of an emergency.

    Whoever asks for a person is put through, whatever the reason.
    """
    texts = _free_text(intent.request, "", _our_own_words(step))
    if intent.intent != "handoff" and any(map(is_emergency, texts)):
        raise AtepError("declined", CALL_DIRECTLY)


def _providers(step: Step) -> list[str]:
    listed = step.business.settings.desk.providers
    return [*(provider.name for provider in listed), *step.session.providers]


def _our_own_words(step: Step) -> set[str]:
    """What a caller may quote back to us."""
    card, session = step.business.card, step.session
    ours = {*_CHOICES, *card.intents, *_providers(step)}
    for service in card.services:
        ours |= {service.id, *(reason.id for reason in service.reasons)}
    if session.proposal:
        ours.add(session.proposal.summary)
    if session.waiting:
        ours |= {session.waiting.terms.text, session.waiting.reference}
    return ours


def _free_text(value: object, member: str, ours: set[str]) -> Iterator[str]:
    """Every string that could say something, the names of unknown members among them."""
    match value:
        case dict():
            for name, inner in value.items():
                if name not in _members():
                    yield name.replace("_", " ")
                yield from _free_text(inner, name, ours)
        case list():
            for inner in value:
                yield from _free_text(inner, member, ours)
        case str() if member == "slot":
            yield from _free_text(value.split("/", 1), "", ours)
        case str() if value not in ours and not _TOKENS.get(member, _TIME).fullmatch(value):
            yield value


@cache
def _members() -> frozenset[str]:
    """The name of each member that ATEP defines."""
    _, shapes = msgspec.json.schema_components([*BODIES.values(), *REQUESTS.values()])
    return frozenset(name for shape in shapes.values() for name in shape.get("properties", ()))
