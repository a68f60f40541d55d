"""The `[brain]` table."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from msgspec import Meta

from offhook.conversation.brains.brain import Brain
from offhook.conversation.brains.message_taker import MessageTaker
from offhook.conversation.brains.webhook import WebhookBrain
from offhook.errors import SettingsError
from offhook.runtime.net.own_service import parse_url
from offhook.runtime.settings import Secret, Table

NO_MODEL = "messages"
HOSTED = {
    "anthropic": "https://api.anthropic.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "llama": "https://api.llama.com/compat/v1",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "xai": "https://api.x.ai/v1",
}


class BrainSettings(Table):
    use: str = NO_MODEL  # or "webhook:URL", "local:MODEL", or "PROVIDER:MODEL"
    url: str | None = None  # the endpoint for `local:`; else BRAIN_URL
    key: Secret | None = None  # else PROVIDER_API_KEY, or BRAIN_KEY for your own endpoint
    instructions: str = ""  # for a model: whom it speaks for, and what it may tell
    leads: bool = False  # on the phone, it takes every turn and not only those that stump us
    max_tokens: Annotated[int, Meta(ge=1)] = 1024  # for one turn, reasoning included

    def __post_init__(self) -> None:
        provider, _, rest = self.use.partition(":")
        if self.use != NO_MODEL and not (rest and provider in (*HOSTED, "local", "webhook")):
            raise ValueError(
                f'a brain is "{NO_MODEL}", "webhook:URL", "local:MODEL" or "PROVIDER:MODEL", '
                f"where PROVIDER is one of {', '.join(HOSTED)}"
            )

    def endpoint(self) -> str:
        provider, _, rest = self.use.partition(":")
        url = self.url or HOSTED.get(provider) or os.environ.get("BRAIN_URL")
        if provider == "webhook":
            url = rest
        if not url:
            raise SettingsError(
                "A `local:` brain needs its endpoint, such as http://127.0.0.1:8080/v1. "
                "Set BRAIN_URL, or `url` under [brain]."
            )
        return str(parse_url(url))

    def credential(self) -> str | None:
        provider = self.use.partition(":")[0]
        name = f"{provider.upper()}_API_KEY" if provider in HOSTED else "BRAIN_KEY"
        key = (self.key or os.environ.get(name, "")).strip()
        if not key and provider in HOSTED:
            raise SettingsError(f"{self.use} needs a key. Set {name}, or `key` under [brain].")
        return key or None


@asynccontextmanager
async def open_brain(settings: BrainSettings) -> AsyncIterator[Brain]:
    brain: Brain
    if settings.use == NO_MODEL:
        brain = MessageTaker()
    elif settings.use.startswith("webhook:"):
        brain = WebhookBrain(settings.endpoint(), settings.credential(), leads=settings.leads)
    else:
        from offhook.conversation.brains.model import ModelBrain

        brain = ModelBrain(settings)
    try:
        yield brain
    finally:
        await brain.close()
