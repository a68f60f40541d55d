"""Opens the registry: its card, its tables, its jobs and its routes."""

from collections.abc import Awaitable, Callable

from starlette.routing import Route

from offhook.identity.finder import CardFinder
from offhook.identity.identity import bare_platform, card_url
from offhook.identity.keys import Keyring
from offhook.legs.leg import Phone
from offhook.registry import admission, tables
from offhook.registry.routes import RegistryRoutes
from offhook.registry.settings import RegistrySettings
from offhook.registry.verifications import Verifications
from offhook.registry.verifier import Verifier
from offhook.runtime.context import Runtime

SWEEP_SECONDS = 24 * 3600


async def open_registry(
    runtime: Runtime, settings: RegistrySettings, phone: Callable[[], Awaitable[Phone]], path: str
) -> list[Route]:
    """Open the registry, with its card at `path`.

    Any card of this node has the key that signs its replies.
    """
    await runtime.store.migrate(tables.OWNER, tables.MIGRATIONS)
    keyring, finder = Keyring(runtime.data), await CardFinder.open(runtime)
    url = card_url(runtime.public_url, path)
    identity = bare_platform(keyring, url, tables.OWNER, settings.name, settings.email)
    verifier = Verifier(settings, identity, finder, runtime.fetcher, phone)
    verifications = Verifications(runtime, settings, finder, verifier)

    async def sweep() -> None:
        now = await runtime.trusted_time.now()
        await runtime.store.run(lambda tx: admission.sweep(tx, now))

    runtime.jobs.every("sweep registry", SWEEP_SECONDS, sweep)
    routes = RegistryRoutes(runtime, settings, keyring, finder, verifications)
    return [identity.route(runtime.public_url), *routes.all()]
