"""Calls over SIP between two processes, with Piper and Whisper at both ends.

Run as a module, this is the answering process.
"""

import asyncio
import json
import random
import secrets
import sys
from calendar import FRIDAY
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from unittest.mock import patch

import msgspec

from offhook.calls.tasks import Book
from offhook.legs.sip import open_sip_phone
from offhook.legs.speech import open_speech
from offhook.runtime import clock
from offhook.server.certificates import write_certificates
from offhook.server.config import Config
from offhook.server.node import open_node
from offhook.testing.child import child_process, serve_parent
from offhook.testing.demo_parties import CLINIC, CLINIC_NUMBER, CONTACT, PLATFORM
from offhook.testing.practice import PEERS
from tests.support import needs
from tests.support.whisper import whisper_folder

NUMBER = CLINIC_NUMBER
TUESDAY = datetime(2027, 1, 5, 12, tzinfo=UTC)


@asynccontextmanager
async def calling(folder, peer, *, server=None, take=None):
    """Yields a caller that reaches `peer` at `NUMBER`: a practice peer's name, or "clinic".

    A numbered `take` has the same date, codes and voices each time. Only the line's timing varies.
    """
    for module in ("baresip", "piper", "faster_whisper"):
        needs.module(module)
    tls = write_certificates(folder)
    common = {
        "server": {"listen": "127.0.0.1:0", "tls_cert": str(tls.cert), "tls_key": str(tls.key)},
        "fetch": {"ca": str(tls.ca), "allow": ["127.0.0.1"]},
        "speech": {"model_folder": str(await asyncio.to_thread(whisper_folder))},
    }
    theirs = common | {
        "data": str(folder / "business"),
        "server": common["server"] | (server or {}),
        "phone": {"number": NUMBER},
        "business": CLINIC,
    }
    (folder / "answerer.json").write_text(json.dumps(theirs))
    pins = [take, TUESDAY.timestamp() - clock.timestamp()] if take else None
    arguments = ("-m", __name__, peer, str(folder), json.dumps(pins))
    async with AsyncExitStack() as stack:
        answering = child_process(*arguments, cwd=Path(__file__).parents[3])
        (address,) = await stack.enter_async_context(answering)
        if pins:
            stack.enter_context(_pinned(*pins))
        ours = common | {
            "data": str(folder / "caller"),
            "phone": {"number": CONTACT, "routes": {NUMBER: address}},
            "caller": PLATFORM,
        }
        yield (await stack.enter_async_context(open_node(_config(ours)))).caller


def settings_of(folder):
    """Those of the answering process."""
    return _config(json.loads((folder / "answerer.json").read_text()))


def table_on_friday():
    today = clock.now().astimezone().date()
    friday = today + timedelta(days=(FRIDAY - today.weekday()) % 7 or 7)
    return Book("table", at=datetime.combine(friday, time(19)), party=2)


def told(report):
    """The call as our side heard it, for a failure's message."""
    turns = (f"{t.start:5.1f} {t.end:5.1f} {t.speaker}: {t.text}" for t in report.transcript)
    return "\n".join([*turns, f"{report.mode}, {report.label}: {report.outcomes}"])


def _config(document):
    return msgspec.convert(document, Config, dec_hook=lambda _, path: Path(path))


@contextmanager
def _pinned(seed, clock_shift):
    """Piper's noise is drawn inside its model. Whisper decodes greedily, so it needs no seed."""
    needs.module("onnxruntime").set_seed(seed)
    chance, real_time = random.Random(seed), clock.source
    with (
        patch.object(secrets, "choice", chance.choice),
        patch.object(secrets, "randbelow", chance.randrange),
        patch.object(clock, "source", lambda: real_time() + clock_shift),
    ):
        yield


async def _answer(peer, config):
    async with AsyncExitStack() as stack:
        if peer == "clinic":
            node = await stack.enter_async_context(open_node(config))
            phone = await node.phones.for_target(CONTACT)  # which waits for the ears
        else:
            speech = await stack.enter_async_context(open_speech(config.speech, "Hello."))
            await speech.load_ears()
            phone = await stack.enter_async_context(open_sip_phone(config.phone, *speech))
            phone.answer_with(PEERS[peer])
        await serve_parent(phone.address)
        await phone.aclose()


if __name__ == "__main__":
    peer, folder, pins = sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3])
    with _pinned(*pins) if pins else nullcontext():
        asyncio.run(_answer(peer, settings_of(folder)))
