"""One process: the runtime, and every configured role on one port."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path

from starlette.routing import BaseRoute
from starlette.types import ASGIApp

from offhook.business.business import Business
from offhook.business.desk import Desk
from offhook.caller.caller import Caller
from offhook.conversation.brains.brain import Brain
from offhook.errors import SettingsError
from offhook.identity.keys import Keyring
from offhook.legs.leg import Phone
from offhook.legs.speech.downloads import Progress
from offhook.runtime.context import Runtime
from offhook.runtime.net.fetch import Resolver
from offhook.runtime.settings import load
from offhook.runtime.shared_settings import open_facts
from offhook.runtime.store.restoring import restore_warning
from offhook.runtime.web.sockets import SocketRoute, SocketServer
from offhook.server.config import DEFAULT_FILE, OWN_BUSINESS, Config, ServerSettings
from offhook.server.configured import open_configured_runtime
from offhook.server.dashboard.welcome import welcome
from offhook.server.http import build_app, serve_http
from offhook.server.listening import listen
from offhook.server.parties import Parties, open_parties
from offhook.server.phones import Phones
from offhook.server.readiness import Readiness
from offhook.server.trial_pages import has_plain_pages, listen_for_pages, pages_url

log = logging.getLogger(__name__)


@dataclass
class Node:
    runtime: Runtime
    config: Config
    address: str  # the host and port that it listens on
    parties: Parties
    phones: Phones
    routes: list[BaseRoute] = field(default_factory=list)
    sockets: list[SocketRoute] = field(default_factory=list)
    on_drain: list[Callable[[], object]] = field(default_factory=list)  # these end long polls
    on_finish: list[Callable[[], Awaitable[object]]] = field(default_factory=list)

    async def finish_calls(self) -> None:
        """Stop being ready and take no new calls. Those in progress get `drain_seconds`."""
        self.phones.stop_answering()
        try:
            async with asyncio.timeout(self.config.server.drain_seconds):
                await asyncio.gather(self.runtime.load.finish(), *(f() for f in self.on_finish))
        except TimeoutError:
            log.warning("Calls that outlasted `drain_seconds` are being hung up.")

    @property
    def caller(self) -> Caller:
        if self.parties.caller is None:
            raise SettingsError("To place calls, add a [caller] table to the settings.")
        return self.parties.caller

    @property
    def business(self) -> Business:
        if OWN_BUSINESS not in self.parties.businesses:
            raise SettingsError("The settings have no [business] table.")
        return self.parties.businesses[OWN_BUSINESS]


@asynccontextmanager
async def open_node(
    config: Config | str | PathLike[str] = DEFAULT_FILE,
    *,
    desk: Desk | Mapping[str, Desk] | None = None,
    phone: Phone | None = None,
    brain: Brain | None = None,
    beside: bool = False,
    serve: bool = True,
    progress: Progress | None = None,
    resolver: Resolver | None = None,
) -> AsyncIterator[Node]:
    """Run the roles in a settings file until the block ends.

    `desk` replaces the built-in one, or with a mapping those of hosted businesses. `phone`
    replaces SIP, and `brain` the one under `[brain]`, which it does not close.
    With `beside`, nothing is served or answered: another process with the same
    settings does that. With `serve=False`, every role runs but no port is opened, for `mount`.
    On leaving, requests drain first, then the roles close, then the store.
    """
    if not isinstance(config, Config):
        config = load(Path(config), Config)
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(listen(config.server)) if serve and not beside else None
        port = listener.getsockname()[1] if listener else config.server.host_and_port()[1]
        runtime = await stack.enter_async_context(
            open_configured_runtime(config, port=port, resolver=resolver)
        )
        if not beside:
            # Twilio's stream must reach the very process that expects it.
            await runtime.store.claim(alone=config.nats is None or config.twilio is not None)
        if config.all_businesses and (warning := await restore_warning(runtime.store)):
            log.warning("%s", warning)
        readiness = await _open_readiness(runtime, config)
        phones = Phones(config, await stack.enter_async_context(AsyncExitStack()), phone, progress)
        phones.dial_only = beside
        desks = {OWN_BUSINESS: desk} if isinstance(desk, Desk) else desk or {}
        parties = await open_parties(runtime, config, stack, phones, desks, brain)
        address = f"{config.server.listen.rpartition(':')[0]}:{port}"
        node = Node(runtime, config, address, parties, phones, [*parties.routes])
        pages = None
        if listener and has_plain_pages(config):
            pages = stack.enter_context(await listen_for_pages(runtime))
        if not beside:
            await _open_roles(
                node, config, stack, await pages_url(runtime, config) if pages else None
            )
        await runtime.outbox.start()
        stack.push_async_callback(runtime.jobs.close)  # no job may outlive its role
        if listener is None:
            yield node
            return
        sockets = SocketServer(node.sockets)
        page = partial(welcome, runtime.public_url, directory=config.switchboard is not None)
        app: ASGIApp = build_app([readiness.route, *node.routes], page)
        if config.server.metrics:
            app = await _measure(app, node, readiness, stack)
        await stack.enter_async_context(serve_http(app, listener, config.server, sockets.protocol))
        if pages:
            await stack.enter_async_context(
                serve_http(app, pages, ServerSettings(), sockets.protocol)
            )
        stack.push_async_callback(sockets.close)
        for drain in node.on_drain:
            stack.callback(drain)
        yield node


async def _open_readiness(runtime: Runtime, config: Config) -> Readiness:
    signs = config.caller or config.all_businesses or config.registry
    keyring = Keyring(runtime.data) if config.database and signs else None
    readiness = Readiness(runtime, await open_facts(runtime.store), keyring)
    await readiness.require_same_keys()
    return readiness


async def _measure(
    app: ASGIApp, node: Node, readiness: Readiness, stack: AsyncExitStack
) -> ASGIApp:
    from offhook.server.metrics import Metrics

    metrics = Metrics(node.runtime, readiness)
    listener = stack.enter_context(listen(node.config.server, "metrics"))
    private = build_app([metrics.route, readiness.route])
    await stack.enter_async_context(serve_http(private, listener, ServerSettings()))
    return metrics.timing(app)


async def _open_roles(
    node: Node, config: Config, stack: AsyncExitStack, pages_at: str | None
) -> None:
    """Open each role that has a table, and add its routes and sockets to the node.

    A role is imported only if it runs, so that a command does not wait for the others to load.
    """
    from offhook.server.dashboard.role import open_dashboard

    if config.registry:
        from offhook.registry.role import open_registry

        node.phones.hellos.append(config.registry.hello)
        node.routes += await open_registry(
            node.runtime, config.registry, node.phones.telephone, config.card_path("registry")
        )
    if config.api:
        from offhook.server.api.role import open_api

        api = await stack.enter_async_context(
            open_api(node.runtime, config.api, node.parties, has_webhook=bool(config.webhook))
        )
        node.routes += api.routes
        node.on_drain += api.on_drain
    for vendor in config.hosted:
        from offhook.integrations.hosted.role import open_hosted
        from offhook.server.notifications import Webhook

        follow = Webhook(node.runtime, config.webhook).follow if config.webhook else None
        node.routes += await stack.enter_async_context(open_hosted(node.runtime, vendor, follow))
    if config.twilio:
        await node.phones.telephone()
        node.routes += node.phones.routes
        node.sockets += node.phones.sockets
    if config.switchboard:
        from offhook.switchboard.role import open_switchboard

        role = await stack.enter_async_context(open_switchboard(node.runtime, config.switchboard))
        node.routes += role.routes
        node.sockets += role.sockets
        node.on_drain.append(role.drain)
        node.on_finish.append(role.finish_calls)
    vendors = {vendor.owner: vendor.title for vendor in config.hosted}
    dashboard = await open_dashboard(node.runtime, node.parties, vendors, pages_at)
    node.routes += dashboard.routes
    node.sockets += dashboard.sockets(node.phones.speech)
