"""What an answerer may send in place of an answer: `fallback`, `handoff`, or an offer to sell."""

from typing import TypeVar

from offhook.calls.events import Exchanged
from offhook.conversation.atep_client import AtepClient
from offhook.conversation.timeline import Timeline
from offhook.errors import PeerError
from offhook.protocols.atep.envelope import Envelope
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.intents import PURCHASE, HandoffKind, HandoffRequest
from offhook.protocols.atep.messages import Fallback, Result
from offhook.protocols.atep.values import Shape

SALE = "sale_offered"

Body = TypeVar("Body", bound=Shape)


class UnexpectedReply(PeerError):
    """The task in hand ends undone, with `status`."""

    def __init__(self, status: str, summary: str, handoff: HandoffKind | None = None) -> None:
        super().__init__(summary)
        self.status, self.handoff = status, handoff


def expect(reply: Envelope, kind: type[Body]) -> Body:
    match reply.body:
        case Fallback(reason=reason):
            raise UnexpectedReply("fallback", f"They asked to go on by voice. {reason}")
        case HandoffRequest(kind=wanted, reason=reason):
            raise UnexpectedReply("needs_human", f"They asked for a handoff. {reason}", wanted)
    return reply.expect(kind)


async def decline_any_sale(
    exchange: AtepClient, timeline: Timeline, intent: str, reply: Envelope
) -> None:
    """An offer beside our answer is noted and left (ATEP 10). One in its place is declined."""
    answered = reply.body.intent if isinstance(reply.body, Result) else None
    if answered != PURCHASE and not _marked(reply.wire["body"]):
        return
    timeline.add(Exchanged, "them", reply.type, SALE)
    if answered != intent:
        await exchange.send(AtepError("declined", "We are not authorized to buy.").body)
        raise UnexpectedReply(
            SALE, "They offered something that was not asked for, and we declined."
        )


def _marked(value: object) -> bool:
    """ATEP does not say where the mark goes."""
    return isinstance(value, dict) and (
        bool(value.get(SALE)) or SALE in value.values() or any(map(_marked, value.values()))
    )
