"""What the API can do. Each method's signature is its contract, and its OpenAPI entry."""

from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct, structs

from offhook.caller.approvals import Question
from offhook.caller.background import (
    LONGEST_WAIT_SECONDS,
    BackgroundCall,
    BackgroundCalls,
    CallRequest,
)
from offhook.calls.task_json import read_task, task_schema
from offhook.calls.tasks import Principal
from offhook.conversation.records.archive import Archive
from offhook.errors import UsageError
from offhook.protocols.atep.values import Money
from offhook.server.api.contract import Header, Operation
from offhook.server.approvals.links import CLOSED, LinkApprover
from offhook.server.dashboard.access import Access

MAX_TASKS = 20

Id = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_:-]{1,128}\Z")]
Address = Annotated[str, Meta(min_length=1, max_length=2048)]
TaskJson = Annotated[dict[str, Any], Meta(extra_json_schema=task_schema())]


class NotFound(UsageError):
    """The call, approval or receipt does not exist."""


class NotNow(UsageError):
    """The request cannot be carried out in the call's present state."""


class Person(Struct, frozen=True, forbid_unknown_fields=True):
    """The principal: their name, their phone number, and optionally your own id for them."""

    name: Annotated[str, Meta(pattern=r"^[^\x00-\x1f]+\Z")]
    contact: str
    id: str | None = None


class NewCall(Struct, frozen=True, forbid_unknown_fields=True):
    """A call to place.

    `target` is a phone number, a sip: address or a ~line, and `card` their card's URL or domain.
    The tasks are done in order until one fails. With no principal, it is the one in the settings.
    """

    target: Address
    tasks: Annotated[list[TaskJson], Meta(min_length=1, max_length=MAX_TASKS)]
    principal: Person | None = None
    card: Address | None = None
    max_spend: Money | None = None
    despite: Id | None = None


class Approvals(Struct, frozen=True):
    approvals: tuple[Question, ...]


class Answer(Struct, frozen=True, forbid_unknown_fields=True):
    approved: bool


class Revoked(Struct, frozen=True):
    call: str


class ReceiptLink(Struct, frozen=True):
    url: str


class Withdrawn(Struct, frozen=True):
    links: int


class Calling:
    def __init__(self, calls: BackgroundCalls, approvals: LinkApprover | None) -> None:
        self._calls, self._approvals = calls, approvals
        self.operations = [
            Operation("POST", "/calls", self.start_call),
            Operation("GET", "/calls/{call}", self.follow_call),
            Operation("POST", "/calls/{call}/revoke", self.revoke),
            Operation("GET", "/approvals", self.list_approvals),
            Operation("POST", "/approvals/{approval}", self.answer_approval),
        ]

    async def start_call(
        self,
        body: NewCall,
        idempotency_key: Annotated[str, Meta(min_length=1, max_length=255), Header],
    ) -> BackgroundCall:
        """Start a call. The same key and body again return the first call, and dial nobody."""
        tasks = tuple(map(read_task, body.tasks))
        principal = Principal(*structs.astuple(body.principal)) if body.principal else None
        wanted = CallRequest(body.target, tasks, principal, body.card, body.max_spend, body.despite)
        return await self._calls.start(wanted, idempotency_key)

    async def follow_call(
        self, call: Id, wait: Annotated[float, Meta(ge=0, le=LONGEST_WAIT_SECONDS)] = 0
    ) -> BackgroundCall:
        """Read a call, after waiting up to `wait` seconds for it to end."""
        if found := await self._calls.follow(call, wait):
            return found
        raise NotFound("There is no such call.")

    async def revoke(self, call: Id) -> Revoked:
        """Take back a call's delegation, so that nothing more can be agreed under it."""
        if await self._calls.caller.revoke(call):
            return Revoked(call)
        if (await self.follow_call(call)).state == "under_way":
            raise NotNow("Nothing is revoked: this call has no delegation yet. Ask again.")
        raise NotNow("This call is over, and has no delegation in force.")

    async def list_approvals(self) -> Approvals:
        """The fees and cancellations that wait for a principal's yes, the most pressing first."""
        return Approvals(await self._approvals.list() if self._approvals else ())

    async def answer_approval(self, approval: Id, body: Answer) -> Answer:
        """Give the principal's own answer, after showing them the terms. The first one stands."""
        if links := self._approvals:
            asked = next((each for each in await links.list() if each.id == approval), None)
            if asked and await links.answer(links.token(asked), approved=body.approved):
                return body
        raise NotFound(f"That is not waiting. {CLOSED}")


class Receipts:
    def __init__(self, archives: Sequence[Archive], access: Access) -> None:
        self._archives, self._access = archives, access
        self.operations = [
            Operation("GET", "/receipts/{receipt}", self.read_receipt),
            Operation("POST", "/receipts/{receipt}/link", self.link_to_receipt),
            Operation("DELETE", "/receipts/{receipt}/link", self.withdraw_links),
        ]

    async def read_receipt(self, receipt: Id, log: bool | None = None) -> dict[str, Any]:
        """A receipt's bundle. Unless `log` says, it has a log only if that holds no other task."""
        return (await self._find(receipt, log))[1]

    async def link_to_receipt(self, receipt: Id) -> ReceiptLink:
        """A private link to a receipt's page. Whoever has it can read that one receipt."""
        archive, _ = await self._find(receipt)
        return ReceiptLink(await self._access.receipt_link(archive.owner, receipt))

    async def withdraw_links(self, receipt: Id) -> Withdrawn:
        """Close every link that was made to a receipt, here or on the dashboard."""
        await self._find(receipt)
        withdraw = self._access.withdraw_receipt_links
        return Withdrawn(sum([await withdraw(each.owner, receipt) for each in self._archives]))

    async def _find(self, receipt: str, log: bool | None = False) -> tuple[Archive, dict[str, Any]]:
        for archive in self._archives:
            if bundle := await archive.bundle(receipt, with_log=log):
                return archive, bundle
        raise NotFound("There is no such receipt.")
