"""The demo's clinic and caller on loopback: real TLS, and a call over SIP or in memory.

Run as a module, this is the clinic's own process.
"""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from offhook.caller.caller import Caller
from offhook.calls.report import CallReport
from offhook.calls.tasks import Task
from offhook.legs.leg import Phone
from offhook.legs.memory import MemoryNetwork
from offhook.legs.sip import SipSettings, open_sip_phone
from offhook.legs.speech.recordings import Recordings
from offhook.protocols.atep.sentences import answerer_hello, caller_hello, sentence
from offhook.server.certificates import Certificates, write_certificates
from offhook.server.config import Config
from offhook.server.node import Node, open_node
from offhook.testing.child import child_process, serve_parent

CLINIC_NAME, CLINIC_NUMBER = "Cedar Grove Clinic", "+14635550100"
PRINCIPAL, CONTACT = "Alex Example", "+14635550142"
MEMORY_SPEED = 10
"""How many times faster than life a call in memory goes."""

Dtmf = Literal["events", "in-band"]

CLINIC = {
    "name": CLINIC_NAME,
    "email": "it@clinic.example",
    "numbers": [CLINIC_NUMBER],
    "healthcare": True,
    "desk": {
        "timezone": "America/New_York",
        "hours": {"mon-fri": "09:00-17:00"},
        "currency": "USD",
        "providers": [{"name": "Dr. Lee"}],
        "services": [
            {"id": "check-up", "name": "Check-up", "minutes": 30},
            {"id": "scan", "name": "Scan", "minutes": 60, "reschedule_fee": 20},
        ],
    },
}
PLATFORM = {
    "name": "Example Assistant",
    "email": "it@assistant.example",
    "principal": {"name": PRINCIPAL, "contact": CONTACT},
    "back_off_minutes": 0,
}

_RECORDINGS = Path(__file__).parent / "recordings"
_HELLOS = {
    answerer_hello(sentence("disclosure", "en", name=CLINIC_NAME)): _RECORDINGS / "answerer.wav",
    caller_hello(PRINCIPAL, CONTACT): _RECORDINGS / "caller.wav",
}


@dataclass(frozen=True)
class DemoParties:
    caller: Caller
    card: str
    """The URL of the clinic's."""

    async def call(self, *tasks: Task, **options: Any) -> CallReport:
        return await self.caller.call(CLINIC_NUMBER, *tasks, card=self.card, **options)


class _Orders(msgspec.Struct):
    """What the clinic's process is told as it starts."""

    folder: str
    tls: tuple[str, ...]
    dtmf: Dtmf
    clinic: dict[str, Any]


def open_party(
    folder: Path, tls: Certificates, phone: Phone, role: str, settings: dict[str, Any]
) -> AbstractAsyncContextManager[Node]:
    """A node with one role's table, on a free port, that trusts whoever else has `tls`."""
    document = {
        "data": folder / role,
        "server": {"listen": "127.0.0.1:0", "tls_cert": tls.cert, "tls_key": tls.key},
        "fetch": {"ca": tls.ca, "allow": ["127.0.0.1"]},
        role: settings,
    }
    return open_node(msgspec.convert(document, Config), phone=phone)


@asynccontextmanager
async def in_memory(folder: Path) -> AsyncIterator[DemoParties]:
    tls, network = write_certificates(folder), MemoryNetwork(speed=MEMORY_SPEED)
    async with (
        open_party(folder, tls, network.phone(CLINIC_NUMBER), "business", CLINIC) as clinic,
        open_party(folder, tls, network.phone(CONTACT), "caller", PLATFORM) as node,
    ):
        yield DemoParties(node.caller, clinic.business.identity.url)


@asynccontextmanager
async def over_sip(
    folder: Path, dtmf: Dtmf = "in-band", clinic: dict[str, Any] = CLINIC, module: str = __name__
) -> AsyncIterator[DemoParties]:
    """Open the caller and the clinic, joined by SIP.

    A process can have only one SIP phone, so the clinic runs in a child process: `module`, which
    must call `run_clinic`.
    """
    tls = write_certificates(folder)
    orders = _Orders(str(folder), tuple(map(str, tls)), dtmf, clinic)
    # -P: a file in the user's folder must not be imported in place of a library.
    flags = ["-P"] if module == __name__ else []
    process = child_process(*flags, "-m", module, msgspec.json.encode(orders).decode())
    async with AsyncExitStack() as stack:
        card, address = await stack.enter_async_context(process)
        settings = SipSettings(number=CONTACT, routes={CLINIC_NUMBER: address}, dtmf=dtmf)
        phone = await stack.enter_async_context(open_sip_phone(settings, Recordings(_HELLOS)))
        node = await stack.enter_async_context(open_party(folder, tls, phone, "caller", PLATFORM))
        yield DemoParties(node.caller, card)


def run_clinic() -> None:
    """Answer calls until the parent ends."""
    asyncio.run(_answer(msgspec.json.decode(sys.argv[1], type=_Orders)))


async def _answer(orders: _Orders) -> None:
    tls = Certificates(*map(Path, orders.tls))
    settings = SipSettings(number=CLINIC_NUMBER, dtmf=orders.dtmf)
    async with (
        open_sip_phone(settings, Recordings(_HELLOS)) as phone,
        open_party(Path(orders.folder), tls, phone, "business", orders.clinic) as node,
    ):
        await serve_parent(node.business.identity.url, phone.address)
        await phone.aclose()  # a call that is cut short still needs the node's store


if __name__ == "__main__":
    run_clinic()
