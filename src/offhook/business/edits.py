"""The owner's edits in the browser, which are kept in the store and laid over the settings file.

Whichever was changed last holds: an edit lapses once the file's own value for it changes.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from msgspec import Struct, structs

from offhook.business.settings import AnswerSettings, BusinessSettings
from offhook.errors import InputError, SettingsError, StoreError, Unreachable
from offhook.runtime.store import Transaction

if TYPE_CHECKING:
    from offhook.business.business import Business

log = logging.getLogger(__name__)

REREAD_SECONDS = 30
"""For a node that missed the news of an edit, while the bus was down."""

EditedPart = Literal["hours", "closed", "services", "providers", "tables", "answers"]
Parts = dict[EditedPart, Any]
"""Values as the settings file would give them."""


class _Edit(Struct):
    value: Any
    file_had: Any


class OwnerEdits:
    def __init__(self, business: "Business") -> None:
        self._business, self._store = business, business.runtime.store
        self._file, self._subject = business.settings, f"edits.{business.key}"
        self.in_force: Parts = {}
        self.problem: str | None = None
        """Why the stored edits are not in use."""

    def value(self, part: EditedPart) -> Any:
        """One part of the settings as it stands, edited or not."""
        return self.in_force.get(part, self._in_file(part))

    async def load(self) -> None:
        edits = await self._store.read(self._read)
        try:
            if edits != self.in_force:
                self._business.adopt(self._settings_with(edits))
            self.in_force, self.problem = edits, None
        except InputError as problem:
            if self.problem is None:
                log.error("Edits made in the browser no longer fit the settings. %s", problem)
            self.problem = str(problem)

    async def change(self, edit: Callable[[Transaction, Parts], Awaitable[Parts]]) -> None:
        """Store an edit. `edit` is given every part as it stands, and returns those to replace."""
        key = self._business.key

        async def work(tx: Transaction) -> None:
            await tx.lock(f"edits {key}")
            edits = {} if self.problem else await self._read(tx)
            edits |= await edit(tx, {part: self._in_file(part) for part in _PARTS} | edits)
            self._settings_with(edits)
            await tx.execute("DELETE FROM business_edits WHERE business = ?", key)
            for part, value in edits.items():
                if value != self._in_file(part):
                    record = msgspec.json.encode(_Edit(value, self._in_file(part)))
                    await tx.execute(
                        "INSERT INTO business_edits VALUES (?, ?, ?)", key, part, record
                    )

        await self._store.run(work)
        await self.load()
        with suppress(Unreachable):
            await self._business.runtime.bus.publish(self._subject, b"")

    async def keep_up(self) -> None:
        """Drop lapsed edits, and follow those of other nodes. It is for a process that serves."""
        await self._drop_lapsed()
        if not self._store.serves_alone:
            await self._follow()

    async def _drop_lapsed(self) -> None:
        """So that putting the file back as it was does not bring an old edit back."""
        for part, record in await self._store.read(self._rows):
            if record.file_had != self._in_file(part):
                log.warning(
                    "`%s` has changed in the file, which replaces the browser's edit.", part
                )
                await self._store.execute(
                    "DELETE FROM business_edits WHERE business = ? AND part = ?",
                    *(self._business.key, part),
                )

    async def _follow(self) -> None:
        """Take up what is edited on other nodes."""
        news = asyncio.Event()
        bus = self._business.runtime.bus
        with closing(await bus.subscribe(self._subject, lambda _: news.set())):
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), REREAD_SECONDS)
                news.clear()
                with suppress(StoreError):
                    await self.load()

    async def _rows(self, tx: Transaction) -> list[tuple[EditedPart, _Edit]]:
        rows = await tx.all(
            "SELECT part, record FROM business_edits WHERE business = ?", self._business.key
        )
        return [(part, msgspec.json.decode(record, type=_Edit)) for part, record in rows]

    async def _read(self, tx: Transaction) -> Parts:
        edits = await self._rows(tx)
        return {part: edit.value for part, edit in edits if edit.file_had == self._in_file(part)}

    def _in_file(self, part: EditedPart) -> Any:
        holder = self._file if part == "answers" else self._file.desk
        return _plain(getattr(holder, part))

    def _settings_with(self, edits: Parts) -> BusinessSettings:
        file = self._file
        desk = _plain(file.desk) | {part: v for part, v in edits.items() if part != "answers"}
        answers = edits.get("answers", self._in_file("answers"))
        try:
            settings = structs.replace(
                file,
                desk=msgspec.convert(desk, type(file.desk)),
                answers=msgspec.convert(answers, tuple[AnswerSettings, ...]),
            )
            self._business.identity.revised(**settings.card_members())
        except (msgspec.ValidationError, SettingsError) as problem:
            raise InputError(str(problem).partition(" - at `")[0]) from None
        return settings


_PARTS: tuple[EditedPart, ...] = ("hours", "closed", "services", "providers", "tables", "answers")


def _plain(value: object) -> Any:
    """As JSON gives it back, less what is at its default, so that a new setting changes nothing."""
    if isinstance(value, Struct):
        fields = ((field, getattr(value, field.name)) for field in structs.fields(value))
        return {f.name: _plain(v) for f, v in fields if v != f.default and v != {}}
    if isinstance(value, dict):
        return {name: _plain(member) for name, member in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(member) for member in value]
    return msgspec.to_builtins(value)
