"""One intent being answered, with the steps that every answer shares."""

from datetime import datetime

from offhook.business.atep import handoff, mandates
from offhook.business.atep.sessions import Proposal
from offhook.business.atep.step import Step
from offhook.protocols.atep.messages import Confirm, Intent, Result
from offhook.protocols.atep.sentences import sentence
from offhook.protocols.atep.values import MAX_TEXT_CHARS, Money, Shape, Terms


class Asked:
    def __init__(self, step: Step, intent: Intent) -> None:
        self.step, self.intent, self.session = step, intent, step.session
        self.business, self.desk = step.business, step.business.desk
        self.grant = step.session.granted
        self.principal = self.grant.delegation.principal

    def result(self, response: Shape) -> None:
        self.step.reply(Result(self.intent.intent, response.to_wire()))

    async def propose(self, response: Shape, proposal: Proposal) -> None:
        """Give the result and its read-back. Nothing is done until the caller confirms."""
        self.session.proposal = proposal
        await handoff.read_back_aloud(self.step, proposal.summary)
        self.result(response)
        self.step.reply(Confirm(proposal.intent, proposal.summary, accept=True))

    async def authorize(self, reference: str, text: str, fee: Money | None) -> None:
        """Return only if the caps allow the fee, and a mandate covers exactly these terms."""
        await self.business.runtime.store.read(
            lambda tx: self.business.claims.check_caps(tx, self.grant, 0, fee)
        )
        terms = Terms(text.strip()[:MAX_TEXT_CHARS], fee)
        mandates.require_mandate(self.session, self.intent, reference, terms)

    def say(self, which: str, /, **parts: object) -> str:
        return sentence(which, self.session.hello.language, **parts)

    def local(self, time: datetime) -> datetime:
        return time.astimezone(self.business.zone)
