"""The practice restaurant as an ATEP agent: a real business, with a calendar of its own."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from offhook.business.business import Business
from offhook.legs.leg import Phone
from offhook.server.certificates import Certificates
from offhook.testing.demo_parties import open_party
from offhook.testing.practice.reservation import RESTAURANT

NUMBER = "+14635550110"


@asynccontextmanager
async def open_atep_peer(
    folder: Path, tls: Certificates, phone: Phone, number: str = NUMBER
) -> AsyncIterator[Business]:
    """Open the ATEP practice restaurant on loopback.

    A caller needs `business.identity.url`, and must trust `tls.ca`.
    """
    settings = {
        "name": RESTAURANT,
        "email": "it@restaurant.example",
        "numbers": [number],
        "desk": {
            "timezone": "America/New_York",
            "hours": {"mon-sun": "11:00-22:00"},
            "services": [{"id": "table", "name": "Table", "minutes": 90}],
            "tables": [{"name": f"Table {n}", "seats": 2 * n} for n in range(1, 5)],
        },
    }
    async with open_party(folder, tls, phone, "business", settings) as node:
        yield node.business
