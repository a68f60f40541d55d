"""A trial's pages, on a second loopback port in plain HTTP: no browser trusts its certificate."""

import socket
from contextlib import suppress

from offhook.errors import SettingsError
from offhook.runtime.context import Runtime
from offhook.runtime.shared_settings import open_facts
from offhook.server import trial
from offhook.server.config import Config, ServerSettings
from offhook.server.listening import listen

_ADDRESS = "trial pages address"
"""Kept in the store, so that commands find the port, and open pages outlive a restart."""
_ANY_PORT = ServerSettings(listen=f"{trial.HOST}:0")


def has_plain_pages(config: Config) -> bool:
    server = config.server
    local = server.host_and_port()[0] == trial.HOST and server.public_url is None
    return config.trial and local and server.tls_cert is not None


async def pages_url(runtime: Runtime, config: Config) -> str:
    """How the links that are meant for a browser begin."""
    return (await _settings(runtime)).url() if has_plain_pages(config) else runtime.public_url


async def listen_for_pages(runtime: Runtime) -> socket.socket:
    """Listen on the pages' earlier port, or another if some program has taken that."""
    with suppress(SettingsError):
        return listen(await _settings(runtime))
    listener = listen(_ANY_PORT)
    await (await open_facts(runtime.store)).note(_ADDRESS, _address_of(listener))
    return listener


async def _settings(runtime: Runtime) -> ServerSettings:
    with listen(_ANY_PORT) as probe:
        free = _address_of(probe)
    return ServerSettings(listen=await (await open_facts(runtime.store)).settle(_ADDRESS, free))


def _address_of(listener: socket.socket) -> str:
    return f"{trial.HOST}:{listener.getsockname()[1]}"
