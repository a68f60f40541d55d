"""The runtime that a settings file describes, with none of the roles imported."""

from contextlib import AbstractAsyncContextManager

from offhook.errors import SettingsError
from offhook.runtime.context import SQLITE_FILE, Runtime, open_runtime
from offhook.runtime.net.fetch import Resolver
from offhook.server.config import Config


def open_configured_runtime(
    config: Config, *, port: int | None = None, resolver: Resolver | None = None
) -> AbstractAsyncContextManager[Runtime]:
    """The runtime alone, for a command that works beside a running server or without one."""
    if config.database and (config.data / SQLITE_FILE).exists():
        raise SettingsError(
            f"`database` is set, but {config.data} still has a SQLite store, whose bookings "
            "would be left behind. Run `offhook store move`."
        )
    return open_runtime(
        config.data,
        config.server.url(port),
        database=config.database,
        nats=config.nats,
        fetch=config.fetch,
        mail=config.mail,
        trusted_proxies=config.server.trusted_proxies,
        resolver=resolver,
    )
