"""A calling platform: the parts that all of its calls share."""

from datetime import timedelta

from offhook.caller import backoff, tables
from offhook.caller.atep.delegation import Authority
from offhook.caller.atep.receipts import Settlement
from offhook.caller.pending import Pending
from offhook.caller.settings import CallerSettings
from offhook.caller.unfinished import UnfinishedCalls
from offhook.caller.voice.receipts import VoiceReceipts
from offhook.conversation.brains.brain import Brain
from offhook.conversation.records.archive import Archive
from offhook.conversation.records.recording import Recorder
from offhook.identity.discovery import Discovery
from offhook.identity.identity import Identity, card_url
from offhook.identity.keys import Keyring
from offhook.protocols.atep.card import Party, Policies
from offhook.protocols.atep.intents import INTENTS
from offhook.protocols.atep.sentences import sentence
from offhook.runtime.context import Runtime
from offhook.runtime.store import Transaction

SWEEP_SECONDS = 3600


class Platform:
    def __init__(
        self,
        runtime: Runtime,
        settings: CallerSettings,
        *,
        keyring: Keyring,
        discovery: Discovery,
        card_path: str,
    ) -> None:
        self.runtime, self.settings = runtime, settings
        self.discovery, self.finder = discovery, discovery.finder
        self.identity = Identity(
            keyring,
            card_url(runtime.public_url, card_path),
            party=Party(
                keyring.id_for("party", tables.OWNER), settings.name, "platform", settings.website
            ),
            endpoint=f"{runtime.public_url}/atep/{tables.OWNER}/sessions",  # required, never used
            intents=(*INTENTS, *settings.extensions),
            languages=(settings.language,),
            policies=Policies(
                records_calls=settings.records, retention_days=settings.retention_days
            ),
            disclosure=sentence("disclosure", settings.language, name=settings.name),
            contact=settings.contact,
        )
        self.archive = Archive(runtime.store, tables.OWNER)
        self.recorder = Recorder(runtime.data, tables.OWNER, records=settings.records)
        self.brain: Brain | None = None
        """A model, for what the built-in brain cannot follow."""
        self.authority = Authority(runtime, self.identity)
        self.pending = Pending(runtime)
        self.routes = [self.identity.route(runtime.public_url), self.authority.route]

    async def start(self) -> None:
        runtime = self.runtime
        await runtime.store.migrate(tables.OWNER, tables.MIGRATIONS)
        await Archive.open(runtime.store, tables.OWNER)
        parts = runtime, self.identity, self.finder, self.archive, self.pending
        self.unfinished = UnfinishedCalls(
            runtime, self.archive, self.pending, self.settings.records
        )
        self.settlement = Settlement(*parts, self.unfinished)
        self.voice_receipts = VoiceReceipts(*parts)
        runtime.jobs.every(f"sweep {tables.OWNER}", SWEEP_SECONDS, self._sweep)

    async def _sweep(self) -> None:
        """Delete what has been kept for long enough (ATEP 7.4)."""
        now = await self.runtime.trusted_time.now()
        before = now - timedelta(days=self.settings.retention_days)

        async def work(tx: Transaction) -> None:
            await self.authority.sweep(tx, now, before)
            await self.archive.forget(tx, before)
            await self.pending.sweep(tx, now, before)
            await backoff.sweep(tx, now)

        await self.runtime.store.run(work)
        self.recorder.forget(before)
        await self.runtime.store.scrub()
