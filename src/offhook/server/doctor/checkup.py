"""Runs the checks that a settings file calls for."""

from collections.abc import AsyncIterator, Awaitable
from pathlib import Path
from tempfile import TemporaryDirectory

from offhook.errors import MissingExtra, OffhookError, SettingsError, how_to_install
from offhook.identity.finder import CardFinder
from offhook.identity.identity import card_url
from offhook.legs.sip import SipSettings
from offhook.runtime.context import Runtime, open_runtime
from offhook.runtime.net.fetch import Resolver, SystemResolver
from offhook.server.config import OWN_BUSINESS, BusinessTable, Config
from offhook.server.doctor import telephone, web
from offhook.server.doctor.finding import Diagnosis, FailedCheck, Skipped
from offhook.server.doctor.store import check_store
from offhook.server.extras import missing_extras
from offhook.server.listening import listen
from offhook.server.parties import open_desk

_SERVE = "Start `offhook serve`, and check that DNS and any proxy lead `public_url` to `listen`."


async def check_up(config: Config, resolver: Resolver | None = None) -> AsyncIterator[Diagnosis]:
    """Run the checks. The store is only read, so no waiting job runs and nothing changes."""
    resolver = resolver or SystemResolver()
    if missing := missing_extras(config):
        yield Diagnosis(
            "extras", "failed", f"Missing: {', '.join(missing)}.", how_to_install(*missing)
        )
    with TemporaryDirectory() as scratch:
        async with open_runtime(
            Path(scratch), config.server.url(), fetch=config.fetch, resolver=resolver
        ) as runtime:
            finder, is_up = await CardFinder.open(runtime), _port_is_taken(config)
            for key in [*config.all_businesses, *(["caller"] if config.caller else [])]:
                url = card_url(config.server.url(), config.card_path(key))
                found = await _run(_named("card", key), web.card(config, finder, key, url), _SERVE)
                is_up = is_up or found.result == "ok"
                yield found
            yield await _run("tls", web.tls(runtime, resolver), _SERVE)
            yield await _run("clock", web.clock_agrees(config, runtime))
            for key, business in config.all_businesses.items():
                fix = "Check the desk's `url` and credentials, and that its server is up."
                yield await _run(_named("desk", key), _desk(runtime, key, business), fix)
    for found in await check_store(config):
        yield found
    async for found in _check_telephone(config, is_up):
        yield found


async def _check_telephone(config: Config, is_up: bool) -> AsyncIterator[Diagnosis]:
    parties = [*config.all_businesses.values(), *filter(None, [config.caller])]
    if not config.uses_telephone:
        if any(party.line is None for party in parties):
            yield Diagnosis("carrier", "skipped", "There is no [phone] or [twilio] to answer on.")
        return
    if config.twilio:
        fix = "Copy `account_sid` and `auth_token` from Twilio's console into [twilio]."
        yield await _run("carrier", telephone.twilio(config.twilio), fix)
        yield await _run("tones", telephone.tones_in_band())
    else:
        phone = config.phone or SipSettings()
        fix = "Compare [phone.trunk] and `transport` with what your carrier gave you."
        check = telephone.trunk(phone, answers=bool(config.all_businesses), is_up=is_up)
        yield await _run("carrier", check, fix)
        yield await _run("tones", telephone.tones_over_sip(phone), "Allow UDP on loopback.")
    yield await _run("speech", telephone.speech(config.speech), "Correct [speech].")


async def _run(name: str, check: Awaitable[str], usual_fix: str | None = None) -> Diagnosis:
    try:
        return Diagnosis(name, "ok", await check)
    except Skipped as reason:
        return Diagnosis(name, "skipped", str(reason))
    except FailedCheck as fault:
        return Diagnosis(name, "failed", str(fault), fault.fix)
    except MissingExtra as missing:
        detail, _, fix = str(missing).partition(". ")
        return Diagnosis(name, "failed", f"{detail}.", fix)
    except OffhookError as problem:
        return Diagnosis(name, "failed", str(problem), usual_fix)


async def _desk(runtime: Runtime, key: str, business: BusinessTable) -> str:
    return await web.desk(await open_desk(runtime, key, business), business)


def _named(check: str, key: str) -> str:
    return check if key == OWN_BUSINESS else f"{check} of {key}"


def _port_is_taken(config: Config) -> bool:
    try:
        listen(config.server).close()
    except SettingsError:
        return True
    return False
