"""What we may do for a principal: delegations, their revocation, and mandates (ATEP 7)."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from offhook.caller.approvals import Approver, Consent, Question
from offhook.calls.tasks import Principal
from offhook.identity.identity import Identity
from offhook.protocols.atep import delegation as atep
from offhook.protocols.atep.card import SignedCard
from offhook.protocols.atep.values import new_id
from offhook.protocols.canonical import Json
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.store import Store, Transaction

log = logging.getLogger(__name__)

DELEGATION_LIFETIME = timedelta(hours=1)
MANDATE_LIFETIME = timedelta(minutes=15)
REVOCATION_POLL_SECONDS = 1
REVOCATION_PATH = "/atep/delegations"


class Issued(Struct, frozen=True):
    """A delegation that we signed."""

    id: str
    call: str
    principal: str
    party: str
    scope: str
    expires: datetime
    revoked: bool


async def is_revoked(store: Store, call: str) -> bool:
    query = "SELECT 1 FROM caller_delegations WHERE call = ? AND revoked = 1"
    return await store.one(query, call) is not None


class Authority:
    def __init__(self, runtime: Runtime, identity: Identity) -> None:
        self._runtime, self._store, self._identity = runtime, runtime.store, identity

    def principal_id(self, principal: Principal) -> str:
        known_by = principal.id or f"{principal.contact} {principal.name.casefold()}"
        return self._identity.keyring.id_for("principal", known_by)

    async def delegate(
        self,
        call: str,
        principal: Principal,
        to: SignedCard | str,
        scope: list[str],
        caps: atep.Caps,
    ) -> Json:
        """Sign a delegation for one call, to a card or to a number that has none.

        It is on disk first, so that it can be revoked.
        """
        party, medical = (
            (to, False) if isinstance(to, str) else (to.card.party.name, to.card.healthcare)
        )
        identity, delegation_id = self._identity, new_id("d")
        now = clock.now().replace(microsecond=0)
        delegation = atep.Delegation(
            principal=atep.DelegatingPrincipal(
                self.principal_id(principal), principal.name, principal.contact, identity.url
            ),
            scope=tuple(scope),
            caps=caps,
            identity_verification="none",
            issued=now,
            expires=now + DELEGATION_LIFETIME,
            revocation_url=f"{self._runtime.public_url}{REVOCATION_PATH}/{delegation_id}",
        )
        await self._store.execute(
            "INSERT INTO caller_delegations VALUES (?, ?, ?, ?, ?, ?, 0)",
            *(delegation_id, call, principal.name, party, ", ".join(scope)),
            delegation.expires.timestamp(),
        )
        statement = f"{principal.name} asked {identity.party.name} to schedule on their behalf."
        healthcare = atep.HealthcareAuthorization(statement, now.date())
        return atep.sign_delegation(
            delegation, identity.keyring.key, healthcare if medical else None
        )

    async def delegations(self) -> list[Issued]:
        """The delegations that have not expired, newest first."""
        rows = await self._store.all(
            "SELECT id, call, principal, party, scope, expires, revoked FROM caller_delegations"
            " WHERE expires > ? ORDER BY expires DESC",
            clock.timestamp(),
        )
        return [
            Issued(
                id_, call, principal, party, scope, datetime.fromtimestamp(at, UTC), bool(revoked)
            )
            for id_, call, principal, party, scope, at, revoked in rows
        ]

    async def revoke(self, delegation_or_call: str) -> bool:
        """Revoke a delegation, so that it earns no more receipts. False if there is none."""
        return bool(
            await self._store.execute(
                "UPDATE caller_delegations SET revoked = 1 WHERE id = ? OR call = ?",
                *(delegation_or_call, delegation_or_call),
            )
        )

    async def is_revoked(self, call: str) -> bool:
        return await is_revoked(self._store, call)

    @property
    def route(self) -> Route:
        async def status(request: Request) -> Response:
            named = request.path_params["id"]
            row = named.isprintable() and await self._store.one(
                "SELECT revoked FROM caller_delegations WHERE id = ?", named
            )
            # One that we do not know is not in force. A 404 would count as merely unreachable.
            return JSONResponse(
                {"revoked": not row or bool(row[0])}, 200, {"Cache-Control": "no-store"}
            )

        return Route(f"{REVOCATION_PATH}/{{id}}", status)

    async def ask(self, approver: Approver | None, question: Question, terms: Json) -> Json | None:
        """A mandate for `terms` if the principal says yes in time. Evidence is always kept."""
        approved, answered_at = False, None
        await self._keep(Consent(question, approved, answered_at))
        try:
            async with self._while_open(question):
                if approver:
                    approved, answered_at = await approver(question) is True, clock.now()
        except TimeoutError:
            pass
        except Exception as failure:  # only its kind is logged: its words may quote the terms
            log.error("the approver failed with %s, which is a no", type(failure).__name__)
        approved = approved and clock.now() <= question.answer_by
        await self._keep(Consent(question, approved, answered_at))
        if not approved or await self.is_revoked(question.call):
            return None
        mandate = atep.Mandate(
            action=question.action,
            reference=question.reference,
            terms=question.terms,
            issued=(now := clock.now()),
            expires=now + MANDATE_LIFETIME,
        )
        return self._identity.keyring.key.signed(
            {**mandate.to_wire(), "terms": terms}, "credential"
        )

    @asynccontextmanager
    async def _while_open(self, question: Question) -> AsyncIterator[None]:
        """Raises TimeoutError once its time has run out, or its delegation is revoked."""

        async def watch() -> None:
            while not await self.is_revoked(question.call):
                await asyncio.sleep(REVOCATION_POLL_SECONDS)
            if not limit.expired():
                limit.reschedule(0)

        async with asyncio.timeout((question.answer_by - clock.now()).total_seconds()) as limit:
            watching = self._runtime.spawn(watch())
            try:
                yield
            finally:
                watching.cancel()

    async def _keep(self, consent: Consent) -> None:
        question = consent.question
        await self._store.execute(
            "INSERT INTO caller_consents VALUES (?, ?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET evidence = excluded.evidence",
            *(question.id, question.call, question.shown_at.timestamp()),
            msgspec.json.encode(consent),
        )

    async def consents(self, call: str) -> list[Consent]:
        rows = await self._store.all(
            "SELECT evidence FROM caller_consents WHERE call = ? ORDER BY shown_at", call
        )
        return [msgspec.json.decode(evidence, type=Consent) for (evidence,) in rows]

    async def sweep(self, tx: Transaction, now: datetime, kept_from: datetime) -> None:
        await tx.execute("DELETE FROM caller_delegations WHERE expires < ?", now.timestamp())
        await tx.execute("DELETE FROM caller_consents WHERE shown_at < ?", kept_from.timestamp())
