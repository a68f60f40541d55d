"""The switchboard's operations, which the HTTP routes and the MCP tools share."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from offhook.errors import VerificationError
from offhook.protocols.switchboard import Bye, Intent, Refusal, Say, encode
from offhook.protocols.switchboard.door import Door
from offhook.protocols.switchboard.passes import CallToken
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.web.sockets import Loss
from offhook.switchboard.accounts import directory, door
from offhook.switchboard.accounts.gate import Gate
from offhook.switchboard.accounts.lines import Lines, StoredLine
from offhook.switchboard.accounts.registration import LineRegistration, Register, Verify
from offhook.switchboard.cluster.line_nodes import LineNodes
from offhook.switchboard.keys import Keys
from offhook.switchboard.missed.devices import Devices
from offhook.switchboard.missed.notes import Notes
from offhook.switchboard.missed.push import Pusher
from offhook.switchboard.relay.links import (
    NO_CALL,
    Counting,
    Dialling,
    HoldingLine,
    LaterRequest,
    Link,
    PickingUp,
)
from offhook.switchboard.request_fields import read_address
from offhook.switchboard.settings import SwitchboardSettings

Json = dict[str, Any]
NoteId = Annotated[int, Meta(ge=0, lt=2**53)]

_PEER_LOST = encode(Bye(Loss.GONE, []))


class Asker(NamedTuple):
    credential: str  # a secret, a pass or a token; empty if none came
    client: str  # an IP address


class Dial(Struct):
    intent: Intent = "talk"
    say: str | None = None
    payment: str | Json | None = None


class ServiceReply(Struct):
    ct: str
    say: str | None = None
    bye: bool = False


class Clear(Struct):
    done: NoteId | None = None
    clear: Annotated[list[NoteId], Meta(max_length=1000)] | None = None


@dataclass(frozen=True, kw_only=True)
class SwitchboardService:
    runtime: Runtime
    settings: SwitchboardSettings
    keys: Keys
    lines: Lines
    gate: Gate
    registration: LineRegistration
    homes: LineNodes
    notes: Notes
    devices: Devices
    pusher: Pusher

    # Lines

    async def register(self, asker: Asker, asked: Register) -> Json:
        await self.gate.count_registration(asker.client)
        return await self.registration.register(asked)

    async def verify(self, asker: Asker, asked: Verify) -> Json:
        await self.gate.count_registration(asker.client)
        return await self.registration.verify(asked)

    async def rotate(self, asker: Asker) -> Json:
        line = await self.gate.by_secret(*asker)
        secret = await self.lines.rotate(line, asker.credential)
        await self.homes.announce(msgspec.structs.replace(line, gen=line.gen + 1))
        return {"secret": secret, "gen": line.gen + 1}

    async def line(self, asker: Asker, changes: Callable[[Door], Json] | None = None) -> Json:
        """Apply any `changes` to the line's door, and return the line as its owner sees it."""
        line = await self.gate.by_pass(asker.credential, "owner", asker.client)
        live = msgspec.json.decode(await self.homes.ask(line, Counting()))
        if changes:
            address = line.address
            line = await self.lines.change_door(
                line, lambda now: door.changed(now, changes(now), address, self.settings)
            )
        return {
            **door.for_owner(line),
            **live,
            "missed": await self.notes.count(line.address),
            "devices": await self.devices.describe(line),
        }

    async def directory(self, after: str = "", text: str = "") -> Json:
        size = self.settings.limits.directory_page
        entries = await self.lines.in_directory(
            read_address(after) if after else "", size + 1, text
        )
        return directory.page(entries, size, self.runtime.public_url, self.settings.operator)

    async def slips(self, asker: Asker, asked: Clear) -> Json:
        line = await self.gate.by_secret(*asker)
        if asked.done is None and asked.clear is None:
            slips = await self.notes.open(line, asker.credential)
            return {"line": line.address, "slips": slips, "done": slips[-1].id if slips else None}
        cleared = await self.notes.clear(line, asked.done or 0, asked.clear or [])
        return {"line": line.address, "cleared": cleared}

    # Sockets

    async def answer(self, asker: Asker, link: Link) -> None:
        line = await self.gate.by_pass(asker.credential, "answerer", asker.client)
        await self.homes.connect(line, HoldingLine(line.gen), link)

    async def call(self, asker: Asker, address: str, asked: Dial, link: Link) -> None:
        await self.homes.connect(*await self._dial(asker, address, asked, by_request=False), link)

    async def pick_up(self, asker: Asker, address: str, call: str, link: Link) -> None:
        line = await self.lines.up(read_address(address, "gone"))
        if line is None:
            raise Refusal("gone", "That line is down.")
        await self.homes.connect(line, PickingUp(call, asker.credential), link)

    # Request mode. Each answer is a frame.

    async def call_by_request(self, asker: Asker, address: str, asked: Dial) -> bytes:
        return await self.homes.ask(*await self._dial(asker, address, asked, by_request=True))

    async def reply(self, asked: ServiceReply, address: str | None = None) -> bytes:
        try:
            token = CallToken.verify(asked.ct, [self.keys.passes.jwk], clock.now())
        except VerificationError:
            return NO_CALL
        if address is not None and read_address(address, "no_line") != token.sub:
            return NO_CALL
        line = await self.lines.up(token.sub)
        if line is None:
            return _PEER_LOST
        answer = await self.homes.ask(
            line, LaterRequest(token.call, self._words(asked.say), asked.bye)
        )
        if answer == NO_CALL:  # asking may have found the line's home dead, and moved the line
            line = await self.lines.up(token.sub)
        return answer if line and line.home == token.node else _PEER_LOST

    async def _dial(
        self, asker: Asker, address: str, asked: Dial, *, by_request: bool
    ) -> tuple[StoredLine, Dialling]:
        caller = await self.gate.by_pass(asker.credential, "caller", asker.client)
        await self.gate.count_call(caller)
        line = await self.lines.up(read_address(address, "no_line"))
        if line is None:
            raise Refusal("no_line", "There is no line at that address.")
        await self.gate.count_ring(line, self.homes.node)
        payment = asked.payment
        if isinstance(payment, dict):
            payment = base64.b64encode(encode(payment)).decode()
        say = self._words(asked.say) if by_request else None
        return line, Dialling(caller.address, caller.gen, asked.intent, payment, by_request, say)

    def _words(self, say: str | None) -> str | None:
        most = self.settings.limits.frame_bytes
        if say and len(encode(Say(say))) > most:
            raise Refusal("too_big", f"A `say` takes {most} bytes at most. It was not sent.")
        return say or None
