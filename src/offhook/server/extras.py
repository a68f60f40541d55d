"""The extras that a settings file calls for, so that one command can install them all."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from offhook.conversation.brains.settings import NO_MODEL
from offhook.errors import MissingExtra, how_to_install
from offhook.server.config import Config

_MODULES = {
    "phone": ("baresip", "soundfile"),
    "speech": ("piper", "faster_whisper"),
    "models": ("openai",),
    "caldav": ("recurring_ical_events",),
    "cluster": ("asyncpg", "nats", "prometheus_client"),
}
"""What each brings. A vendor's extra brings the module of its own name."""


def has_extra(extra: str) -> bool:
    return all(map(find_spec, _MODULES.get(extra, (extra,))))


def missing_extras(config: Config) -> list[str]:
    endpoints = config.speech.synthesis, config.speech.transcription
    wanted = {
        "phone": config.uses_telephone and not config.twilio,
        "speech": config.uses_telephone and not all(endpoints),
        "models": any(endpoints) or not config.brain.use.startswith((NO_MODEL, "webhook:")),
        "caldav": any(business.caldav for business in config.all_businesses.values()),
        "cluster": config.database or config.server.metrics,
        "twilio": config.twilio,
        **{vendor.name: True for vendor in config.hosted},
    }
    return [extra for extra, is_wanted in wanted.items() if is_wanted and not has_extra(extra)]


@contextmanager
def naming_every_extra(config: Config) -> Iterator[None]:
    """If the block misses an extra, report it with all the others that the settings need."""
    try:
        yield
    except MissingExtra:
        if len(missing := missing_extras(config)) < 2:
            raise
        need = f"These settings need {len(missing)} extras that are not installed."
        raise MissingExtra(f"{need} {how_to_install(*missing)}") from None
