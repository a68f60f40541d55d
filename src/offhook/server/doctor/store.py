"""Checks of the store: an unchecked restore, a wrong clock, a full quota. It writes nothing."""

from contextlib import suppress

from offhook.business.quotas import Quotas
from offhook.errors import StoreError
from offhook.runtime.context import SQLITE_FILE, open_store
from offhook.runtime.store.restoring import restore_warning
from offhook.runtime.trusted_time import TrustedTime
from offhook.server.config import Config
from offhook.server.doctor.finding import Diagnosis


async def check_store(config: Config) -> list[Diagnosis]:
    """Report what is wrong: an unchecked restore, a clock far ahead, or a full quota."""
    if not (config.database or (config.data / SQLITE_FILE).exists()):
        return []
    try:
        store = await open_store(config.data, config.database)
    except StoreError as problem:
        return [Diagnosis("store", "failed", str(problem), "Check `data` and `database`.")]
    warnings: list[tuple[str, str | None]] = []
    try:
        with suppress(StoreError):  # it lacks the tables until `serve` has run
            warnings.append(("store", await restore_warning(store)))
            warnings.append(("store", await TrustedTime(store).warning()))
            for key, business in config.all_businesses.items():
                full = await Quotas(store, key, business).warnings()
                warnings += [(f"quotas of {key}", warning) for warning in full]
    finally:
        await store.close()
    return [_failed(check, warning) for check, warning in warnings if warning]


def _failed(check: str, warning: str) -> Diagnosis:
    """A warning's last sentence says what to do."""
    detail, _, fix = warning.rpartition(". ")
    return Diagnosis(check, "failed", f"{detail}.", fix)
