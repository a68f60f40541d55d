"""One request's effect on a session: what is logged and what is saved, together."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

import msgspec

from offhook.business.atep.sessions import (
    DONE,
    LegRequest,
    Session,
    Status,
    leg_subject,
    status_subject,
)
from offhook.business.business import Business
from offhook.errors import Unreachable
from offhook.protocols.atep.envelope import Envelope
from offhook.protocols.atep.messages import ReleaseAck
from offhook.protocols.atep.session import advance, new_time_limit, still_machine_only
from offhook.protocols.atep.values import Shape, Side
from offhook.protocols.canonical import Json
from offhook.runtime import clock
from offhook.runtime.store import Transaction

RESUME_AFTER = timedelta(seconds=30)
"""A request that is saved but still unanswered by then has lost its process, or its desk."""

GAP = b"{}"
"""Stands in the stored log for a message that must not be stored."""

Effect = Callable[[Transaction], Awaitable[object]]


def resume_job(business: Business) -> str:
    return f"resume {business.key}"


class Step:
    def __init__(self, business: Business, session: Session) -> None:
        self.business, self.session = business, session
        self.replies: list[Envelope] = []
        self._unsaved: list[bytes] = []
        self._withheld = GAP
        self._saving = asyncio.Lock()
        self._job_pending = session.unanswered
        self._told: Status | None = session.status
        self.may_take = RESUME_AFTER
        self.recorded = False
        """Some of it may be on disk, so it can no longer be dropped as if it had not come."""

    def accept(self, request: Envelope, *, store: bool = True) -> None:
        self._append("caller", request)
        if not store:
            self._withheld, self._unsaved[-1] = self._unsaved[-1], GAP
            self.session.log_has_gap = True

    def reply(self, body: Shape, wire_body: Json | None = None) -> None:
        """Add a reply. The first answers the request, and the caller polls for any more."""
        envelope = self.business.identity.seal(body, self.session.id, wire_body=wire_body)
        self._append("answerer", envelope)
        self.replies.append(envelope)

    @property
    def first_reply(self) -> Envelope | None:
        return self.replies[0] if self.replies else None

    async def ask_leg(self, request: LegRequest) -> bool:
        """Ask the session's leg, on whichever node, to do something. True if it did."""
        return await self.leg_reply(request) is not None

    async def leg_reply(self, request: LegRequest) -> str | None:
        """What the leg answered, or None if it could not do it."""
        bus, subject = self.business.runtime.bus, leg_subject(self.session.id)
        try:
            reply = await bus.request(subject, msgspec.json.encode(request), request.seconds + 1)
        except Unreachable:
            return None
        self._told = None  # it goes on when it hears that the step is saved
        return reply.removeprefix(DONE).decode() if reply.startswith(DONE) else None

    async def keep_open(self) -> None:
        """Save a request that is slow to answer, so that a poll for it is told to wait."""
        async with self._saving:
            # Asked under the lock: a reply that came meanwhile must be saved with its effects.
            if self.session.unanswered:
                await self._write((), {})

    async def log(self) -> list[bytes]:
        async with self._saving:
            log = await self.business.sessions.log(self.session.id) + self._unsaved
        return [self._withheld if entry == GAP else entry for entry in log]

    async def save(self, *effects: Effect, **changes: Any) -> None:
        """Make the step so far durable, with `effects`. If one raises, nothing is written.

        `changes` to the session are those that may be made only if the effects are.
        """
        async with self._saving:
            await self._write(effects, changes)

    async def _write(self, effects: tuple[Effect, ...], changes: dict[str, Any]) -> None:
        if not (self._unsaved or effects or changes):
            return
        self.recorded = True
        # The handler may go on while this is on its way to disk.
        session = msgspec.structs.replace(self.session, **changes)
        appended = self._unsaved[:]

        async def work(tx: Transaction) -> None:
            await self.business.sessions.save(tx, session, appended)
            for effect in effects:
                await effect(tx)
            await self._arrange_resume(tx, session)

        await self.business.runtime.store.run(work)
        for name, value in {**changes, "version": session.version + 1}.items():
            setattr(self.session, name, value)
        self._job_pending = session.unanswered
        del self._unsaved[: len(appended)]
        if (status := session.status) != self._told:
            self._told = status
            with suppress(Unreachable):  # the step is saved, and the leg has its own time limits
                await self.business.runtime.bus.publish(
                    status_subject(session.id), msgspec.json.encode(status)
                )

    async def _arrange_resume(self, tx: Transaction, session: Session) -> None:
        jobs, kind = self.business.runtime.jobs, resume_job(self.business)
        if session.unanswered and not self._job_pending:
            due = clock.now() + self.may_take
            await jobs.enqueue(tx, kind, {"session": session.id}, due, key=session.id)
        elif self._job_pending and not session.unanswered:
            await jobs.cancel(tx, kind, session.id)

    def _append(self, sender: Side, envelope: Envelope) -> None:
        session = self.session
        session.state = advance(session.state, sender, envelope.body)
        if sender == "answerer":
            session.answerer_at += (len(session.message_ids),)
        session.message_ids += (envelope.id,)
        self._unsaved.append(envelope.form)
        session.machine_only = still_machine_only(session.machine_only, envelope)

        releasing = isinstance(envelope.body, ReleaseAck) and not session.released
        session.released |= releasing
        if limit := new_time_limit(session.state, released=session.released, releasing=releasing):
            session.expires_at = clock.now() + limit
