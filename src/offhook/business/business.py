"""One business: the parts that its endpoint and its calls share."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any, TypeVar

from offhook.business import retention
from offhook.business.atep.call_matching import CallMatching
from offhook.business.atep.sessions import Sessions
from offhook.business.customers.notices import CustomerNotices, TextSender
from offhook.business.desk import Desk
from offhook.business.desk.schedule import Schedule
from offhook.business.desk.scheduled import ScheduledDesk
from offhook.business.do_not_call import DoNotCall
from offhook.business.edits import OwnerEdits
from offhook.business.inbox import Inbox
from offhook.business.quotas import Quotas
from offhook.business.settings import BusinessSettings
from offhook.conversation.brains.brain import Brain
from offhook.conversation.records.archive import Archive
from offhook.conversation.records.recording import Recorder
from offhook.errors import Unreachable, VerificationError
from offhook.identity.discovery import Discovery
from offhook.identity.identity import Identity, card_url
from offhook.identity.keys import Keyring
from offhook.protocols.atep.card import Party, SignedCard
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.intents import INTENTS
from offhook.protocols.atep.messages import Hello
from offhook.protocols.atep.sentences import answerer_hello
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.limits import Rate
from offhook.runtime.net.fetch import for_a_stranger
from offhook.runtime.store import Transaction
from offhook.runtime.store.restoring import restore_warning, restored_since

log = logging.getLogger(__name__)

DESK_SECONDS = 20

T = TypeVar("T")


def rate_limited(reason: str, seconds: float) -> AtepError:
    return AtepError("rate_limited", reason, retry_after=clock.now() + timedelta(seconds=seconds))


class Business:
    def __init__(
        self,
        runtime: Runtime,
        key: str,
        settings: BusinessSettings,
        *,
        desk: Desk,
        keyring: Keyring,
        discovery: Discovery,
        card_path: str,
        brain: Brain | None = None,
        texts: TextSender | None = None,
    ) -> None:
        self.runtime, self.key, self.settings = runtime, key, settings
        self.desk, self.discovery, self.finder = desk, discovery, discovery.finder
        self.brain, self.texts = brain, texts
        self.extensions = desk.extensions()
        self.endpoint_path = f"/atep/{key}/sessions"
        self.identity = Identity(
            keyring,
            card_url(runtime.public_url, card_path),
            party=Party(keyring.id_for("party", key), settings.name, "business", settings.website),
            endpoint=runtime.public_url + self.endpoint_path,
            intents=(*INTENTS, *self.extensions),
            **settings.card_members(),
        )
        self.card = self.identity.signed_card.card
        """For what we offer. Its keys and dates grow old, so never publish it."""
        self.hello = answerer_hello(
            settings.disclosure_sentence,
            settings.language,
            records=settings.records,
            synthetic_voice=settings.synthetic_voice,
        )
        self.schedule = Schedule(settings.desk)
        self.zone = self.schedule.zone
        self.retention = timedelta(days=settings.retention_days)
        self.sessions = Sessions(runtime.store, key, self.retention)
        self.sightings = CallMatching(runtime, key)
        self.claims = Quotas(runtime.store, key, settings)
        self.archive = Archive(runtime.store, key)
        self.inbox = Inbox(runtime, key, self.archive.news)
        self.do_not_call = DoNotCall(runtime.store, key, settings.do_not_call_days)
        self.recorder = Recorder(runtime.data, key, records=settings.records)
        self.customers = CustomerNotices(self)
        self.edits = OwnerEdits(self)
        self._may_be_restored = True

    def adopt(self, settings: BusinessSettings) -> None:
        """Take up the owner's edits to the hours, services, providers and answers."""
        self.identity.revise(**settings.card_members())
        self.settings, self.card = settings, self.identity.signed_card.card
        self.schedule = Schedule(settings.desk)
        self.claims.follow(settings)
        if isinstance(self.desk, ScheduledDesk):
            self.desk.schedule = self.schedule

    async def warnings(self) -> list[str]:
        """What staff should know just now, each in a few sentences."""
        store, trusted_time = self.runtime.store, self.runtime.trusted_time
        found = [await restore_warning(store), await trusted_time.warning()]
        return [*filter(None, found), *await self.claims.warnings()]

    async def require_whole_calendar(self) -> None:
        """Raise while a restored store may lack bookings or changes to them."""
        if self._may_be_restored and await restored_since(self.runtime.store):
            raise AtepError("needs_human", "Our calendar is being checked, so a person must help.")
        self._may_be_restored = False  # a store is restored only while no server runs

    def records(self, hello: Hello) -> bool:
        return self.settings.records and not hello.no_record

    async def limit(self, things: str, whose: str, rate: Rate) -> None:
        """Count one more against a rate, or raise `rate_limited`."""
        if wait := await self.runtime.limiter.take(f"{things} {self.key} {whose}", rate):
            raise rate_limited(f"Too many {things}.", wait)

    async def check_signature(
        self, what: str, url: str, check: Callable[[SignedCard], T], deadline: float | None = None
    ) -> T:
        """Run `check` against a caller's card, or raise a `bad_signature` that says what failed."""
        try:
            return await self.finder.checked(url, check, deadline)
        except Unreachable as problem:
            why = f"cannot be checked, as its card could not be fetched. {for_a_stranger(problem)}"
        except VerificationError as problem:
            why = f"fails. {problem}"
        raise AtepError("bad_signature", f"{what} {why}")

    async def ask_desk(self, question: Awaitable[T]) -> T:
        """Wait for the desk's answer. If it fails or hangs, the request is left to a person."""
        try:
            async with asyncio.timeout(DESK_SECONDS):
                return await question
        except Exception as failure:
            # Only its kind is logged: a desk's own words may name a patient.
            if not isinstance(failure, NotImplementedError):
                log.error("the desk of %s failed with %s", self.key, type(failure).__name__)
            raise AtepError("needs_human", "Our booking system could not answer.") from failure

    async def tell_desk(self, job: dict[str, Any]) -> None:
        await self._insist(self.inbox.tell(self.desk, job))

    async def _insist(self, question: Awaitable[object]) -> None:
        """For a job, which is logged and tried again if it raises."""
        try:
            await self.ask_desk(question)
        except AtepError:
            raise Unreachable(f"The desk of {self.key} did not answer.") from None

    async def sweep(self) -> None:
        """Delete what has been kept for long enough (ATEP 7.4)."""
        now = await self.runtime.trusted_time.now()
        before = now - self.retention

        async def work(tx: Transaction) -> None:
            await self.sessions.sweep(tx, now)
            await self.sightings.sweep(tx, now)
            await self.claims.sweep(tx, now, self.retention)
            await self.inbox.sweep(tx, before)
            await self.customers.sweep(tx, before.timestamp())
            await self.do_not_call.sweep(tx, now)
            await self.archive.forget(tx, before)
            await retention.sweep(tx, self.key)

        await self.runtime.store.run(work)
        self.recorder.forget(before)
        try:
            await self._insist(self.desk.forget(before))
        finally:
            await self.runtime.store.scrub()
