"""A node for rehearsals, which touches nothing that is real."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from offhook.legs.leg import Phone
from offhook.server.config import Config, ServerSettings
from offhook.server.node import Node, open_node
from offhook.testing.virtual_time import virtual_time

BUSINESS_NUMBER, STAFF_NUMBER = "+14635550100", "+14635550111"


@asynccontextmanager
async def open_sandbox(settings: Config, now: datetime, phone: Phone) -> AsyncIterator[Node]:
    """A node on virtual time, with an empty store and none of the settings that reach outside."""
    business = settings.business and structs.replace(
        settings.business,
        staff=settings.business.staff and STAFF_NUMBER,
        caldav=None,
        webhook_desk=None,
        texts=None,
        staff_emails=(),
        line=None,
    )
    caller = settings.caller and structs.replace(settings.caller, line=None)
    server = ServerSettings(public_url="https://simulated.example")
    with TemporaryDirectory(prefix="offhook-sandbox-") as data, virtual_time(now):
        config = Config(
            data=Path(data), region=settings.region, server=server, business=business, caller=caller
        )
        async with open_node(config, phone=phone, serve=False) as node:
            yield node
