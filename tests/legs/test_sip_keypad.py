"""Telephone events and holds as real networks deliver them, from a bare UDP peer."""

import asyncio
import re
import struct
from contextlib import asynccontextmanager

import pytest

from offhook.conversation import live
from offhook.conversation.live import LiveCall
from offhook.conversation.talk import Talk
from offhook.conversation.timeline import Timeline
from offhook.errors import CallEnded
from offhook.legs.leg import HungUp
from offhook.legs.sip import SipSettings, open_sip_phone
from tests.legs.support import BabblingVoice, answered_by, events_until, keys_in, port_of
from tests.support import needs

needs.module("baresip")

WHOLE = "0 1 2 3 4 5 E E E"
"""The packets of a key: six while it is down, and its end three times.

An "e" is the last end of the key before, which was overtaken.
"""


class Peer(asyncio.DatagramProtocol):
    """Has one socket for both SIP and RTP."""

    def __init__(self, phone):
        self.phone, self.answers = phone, asyncio.Queue()
        self.to, self.requests = f"<{phone.address}>", 0

    def connection_made(self, transport):
        self.udp, self.port = transport, transport.get_extra_info("sockname")[1]

    def datagram_received(self, data, _):
        if data.startswith(b"SIP/2.0 200"):
            self.answers.put_nowait(data.decode())

    async def invite(self, direction="sendrecv"):
        self.requests += 1
        offer = ["v=0", f"o=- 1 {self.requests} IN IP4 127.0.0.1", "s=-", "c=IN IP4 127.0.0.1"]
        offer += ["t=0 0", f"m=audio {self.port} RTP/AVP 0 101", f"a={direction}"]
        self._send("INVITE", "\r\n".join([*offer, "a=rtpmap:101 telephone-event/8000", ""]))
        answer = await self.answers.get()
        self.to = re.search(r"To: (.*)\r", answer)[1]
        self.media = "127.0.0.1", int(re.search(r"m=audio (\d+)", answer)[1])
        self._send("ACK")

    async def press(self, keys, packets):
        for pressed, order in enumerate(packets):
            ends = iter(range(6, 9))
            for packet in order.split():
                number, key = pressed - (packet == "e"), keys[pressed - (packet == "e")]
                at = next(ends) if packet == "E" else 8 if packet == "e" else int(packet)
                header = struct.pack("!BBHII", 0x80, 101, number * 9 + at, number * 1920, 7)
                code, flags = "0123456789*#".index(key), 0x80 * (at > 5) + 10
                event = struct.pack("!BBH", code, flags, 160 * min(at + 1, 6))
                self.udp.sendto(header + event, self.media)
                await asyncio.sleep(0.02 if at < 6 else 0.005)
            await asyncio.sleep(0.06)

    def _send(self, method, body=""):
        lines = [
            f"{method} {self.phone.address} SIP/2.0",
            f"Via: SIP/2.0/UDP 127.0.0.1:{self.port};branch=z9hG4bK{method}{self.requests}",
            *("From: <sip:peer@peer.example>;tag=1", f"To: {self.to}", "Call-ID: keypad"),
            *(f"CSeq: {self.requests} {method}", f"Contact: <sip:127.0.0.1:{self.port}>"),
            *("Content-Type: application/sdp", f"Content-Length: {len(body)}", "", body),
        ]
        self.udp.sendto("\r\n".join(lines).encode(), ("127.0.0.1", port_of(self.phone)))


@asynccontextmanager
async def answered():
    async with open_sip_phone(SipSettings(), BabblingVoice()) as phone:
        legs, loop = answered_by(phone), asyncio.get_running_loop()
        udp, peer = await loop.create_datagram_endpoint(lambda: Peer(phone), ("127.0.0.1", 0))
        await peer.invite()
        yield peer, await legs.get()
        udp.close()


@pytest.mark.flaky(reruns=2)  # a stall of the machine moves the packets
@pytest.mark.parametrize(
    ("keys", "second_key"),
    [
        ("483", "0 1 2 3 4 E 5 E E"),
        ("483", "0 1 2 3 4 E E E 5"),
        ("488", "0 1 2 3 4 E E E 5"),
        ("883", "3 4 5 E E E"),
        ("483", "0 1 2 3 4 5"),
        ("483", "0 e 1 2 3 4 5 E E E"),
        ("443", "0 e 1 2 3 4 5 E E E"),
    ],
)
async def test_each_key_counts_once_when_its_packets_are_late_or_lost(keys, second_key):
    async with answered() as (peer, leg):
        await peer.press(keys, [WHOLE, second_key, WHOLE])
        await leg.hang_up()
        assert keys_in(await events_until(leg, HungUp)) == keys


async def test_a_call_that_is_left_on_hold_ends_at_its_cap(monkeypatch):
    monkeypatch.setattr(live, "LAST_WORDS_S", 0.3)
    async with answered() as (peer, leg), LiveCall(leg, Timeline()) as call:
        talk = Talk(call, max_seconds=0.5)
        await peer.invite("sendonly")
        with pytest.raises(CallEnded, match="too long"):
            async with asyncio.timeout(10):
                while True:
                    await talk.say("Is anyone there?")
        assert leg.ended.is_set()
