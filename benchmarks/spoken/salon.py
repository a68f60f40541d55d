"""A reception with default settings that writes down each call: `python -m THIS DIR SPEECH`.

The callers read there what it asked, in place of ears of their own.
"""

import asyncio
import json
import sys
from pathlib import Path

import msgspec

from benchmarks.spoken.people import SERVICES
from offhook.business.call import answer
from offhook.calls.events import Event, Spoke
from offhook.legs.leg import Leg
from offhook.server.config import Config
from offhook.server.node import open_node
from offhook.testing.child import serve_parent

NUMBER = "+14635550100"
SALON = {
    "name": "Willow Salon",
    "email": "it@salon.example",
    "numbers": [NUMBER],
    "desk": {
        "timezone": "America/New_York",
        "hours": {"mon-sun": "09:00-18:00"},
        "providers": [{"name": name} for name in ("Ana", "Ben", "Cleo", "Dev", "Eve", "Finn")],
        "services": [{"id": name, "name": name.title(), "minutes": 30} for name in SERVICES],
    },
}


def settings_in(folder: Path, speech: dict[str, object]) -> Config:
    server = {"listen": "127.0.0.1:0", "public_url": "https://salon.example"}
    tables = {"data": str(folder / "salon"), "server": server, "speech": speech}
    tables |= {"phone": {"number": NUMBER, "max_calls": 100}, "business": SALON}
    return msgspec.convert(tables, Config, dec_hook=lambda _, path: Path(path))


async def serve(folder: Path, speech: dict[str, object]) -> None:
    async with open_node(settings_in(folder, speech)) as node:

        async def attend(leg: Leg) -> None:
            def note(event: Event) -> None:
                if isinstance(event, Spoke):
                    with (folder / str(leg.info.call_id)).open("a") as file:
                        print(json.dumps([event.speaker, event.text]), file=file)

            await answer(node.business, leg, note)

        phone = await node.phones.for_target(NUMBER)  # which waits for the ears
        phone.answer_with(attend)
        await serve_parent(phone.address)


if __name__ == "__main__":
    asyncio.run(serve(Path(sys.argv[1]), json.loads(sys.argv[2])))
