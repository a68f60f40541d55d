"""The caller's side of a mandate (ATEP 7.2): nothing is signed that the principal did not see."""

from datetime import timedelta

from offhook.caller.approvals import Question
from offhook.caller.atep.delegation import Authority
from offhook.caller.order import Order
from offhook.conversation.atep_client import Progress
from offhook.protocols.atep.delegation import Delegation, Mandate
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.values import MAX_TEXT_CHARS, Money, Terms, new_id
from offhook.protocols.canonical import Json, canonical, digest, without
from offhook.runtime import clock

TIME_TO_FINISH = timedelta(seconds=30)
"""What is kept back from the session's time, so that a yes can still be acted on."""


class NotApproved(AtepError):
    def __init__(self, terms: Terms) -> None:
        super().__init__(
            "mandate_required", f"Not approved, so not done: {terms.text}", terms=terms
        )


class Mandates:
    """The mandates of one session. It holds one at a time, for the current task."""

    def __init__(
        self, authority: Authority, order: Order, progress: Progress, delegation: Delegation
    ) -> None:
        self._authority, self._order = authority, order
        self._progress, self._delegation = progress, delegation
        self._wire: Json | None = None
        self.spent = 0.0

    @property
    def digest(self) -> str | None:
        return digest(canonical(self._wire)) if self._wire else None

    @property
    def fee(self) -> Money | None:
        return Mandate.from_wire(self._wire).terms.fee if self._wire else None

    async def obtain(self, intent: str, reference: str, sent: Json) -> Json:
        """Ask the principal, and return a mandate for the terms exactly as they were sent."""
        terms, progress = _as_shown(sent), self._progress
        self._delegation.check_spend(terms.fee, self.spent)
        assert progress.expires_at  # set by the first message
        question = Question(
            id=new_id("q"),
            call=self._order.timeline.id,
            principal=self._order.principal,
            party=progress.peer.card.party.name,
            action=intent,
            reference=reference,
            terms=terms,
            shown_at=clock.now(),
            answer_by=min(progress.expires_at, self._delegation.expires) - TIME_TO_FINISH,
        )
        self._wire = await self._authority.ask(self._order.approver, question, sent)
        if self._wire is None:
            if await self._authority.is_revoked(question.call):
                raise AtepError("delegation_insufficient", "The delegation has been revoked.")
            raise NotApproved(terms)
        return self._wire

    def unapproved(self, cost: Money | None, *, always: bool = False) -> str | None:
        """Why the principal has not approved these terms, if they have not.

        An answerer that skips `mandate_required` must not get past the principal.
        """
        cost = cost if cost and cost.amount else None
        if (cost and cost != self.fee) or (always and self._wire is None):
            return "The principal has not approved these terms."
        return None

    def spend(self) -> None:
        self.spent += self.fee.amount if self.fee else 0.0

    def drop(self) -> None:
        self._wire = None


def _as_shown(sent: Json) -> Terms:
    """Members that we do not know are signed too, so they are added to the text."""
    terms = Terms.from_wire(sent)
    unknown = without(sent, "text", "fee") | without(sent.get("fee") or {}, "amount", "currency")
    text = f"{terms.text} {canonical(unknown).decode()}" if unknown else terms.text
    if len(text) > MAX_TEXT_CHARS:
        raise AtepError("malformed", "Their terms are too long to show, so we cannot approve them.")
    return Terms(text, terms.fee)
