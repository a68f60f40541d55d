"""A small SIP trunk on loopback: it challenges, checks digests, answers, and can ring back."""

import asyncio
import hashlib
import re
import secrets
from contextlib import asynccontextmanager

USER, PASSWORD, REALM = "acme", "open sesame; 42", "trunk.example"
SRTP_KEY = "a=crypto:1 AES_CM_128_HMAC_SHA1_80 inline:" + "A" * 40


def header(message, name):
    found = re.search(rf"^{name}: *(.*?)\r$", message, re.MULTILINE | re.IGNORECASE)
    return found and found[1]


def md5(*parts):
    return hashlib.md5(":".join(parts).encode()).hexdigest()


class Datagrams(asyncio.DatagramProtocol):
    def __init__(self, receive):
        self.datagram_received = receive


class Trunk:
    def __init__(self, answers, challenges):
        self.answers, self.challenges = answers, challenges
        self.seen = []
        self.accepted = []
        self.packets = asyncio.Queue()
        self.replies = asyncio.Queue()
        self.cancelled = asyncio.Event()
        self.invited = asyncio.Event()
        self._nonce = secrets.token_hex(8)

    def serve_datagram(self, data, address):
        self._write = lambda reply: self.udp.sendto(reply, address)
        self._handle(data.decode())

    def ring(self, port, user, *headers):
        """Send an INVITE over UDP to a phone on loopback."""
        self._write = lambda message: self.udp.sendto(message, ("127.0.0.1", port))
        self._invite("UDP", port, user, headers)

    async def ring_by_tls(self, context, port, user, *headers):
        """Connect to a phone, as a carrier that takes no REGISTER does. Returns when it closes."""
        reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=context)
        self._write = writer.write
        self._invite("TLS", port, user, headers)
        await self.serve(reader, writer)

    def hang_up(self, port, invite):
        """End the call that `invite` began."""
        lines = [
            f"BYE {header(invite, 'Contact').strip('<>')} SIP/2.0",
            f"Via: SIP/2.0/UDP {self.server};branch=z9hG4bK{secrets.token_hex(8)}",
            f"f: {header(invite, 'To')};tag=t",
            f"t: {header(invite, 'From')}",
            f"i: {header(invite, 'Call-ID')}",
            "CSeq: 1 BYE",
        ]
        self._write = lambda message: self.udp.sendto(message, ("127.0.0.1", port))
        self._send(lines)

    def _invite(self, transport, port, user, headers):
        tag = secrets.token_hex(8)
        lines = [
            f"INVITE sip:{user}@127.0.0.1:{port} SIP/2.0",
            f"Via: SIP/2.0/{transport} {self.server};branch=z9hG4bK{tag}",
            f"Call-ID: {tag}",
            "CSeq: 1 INVITE",
            f"Contact: <sip:{self.server}>",
            *headers,
        ]
        self._send(lines, self._sdp(secure=transport == "TLS"))

    async def serve(self, reader, writer):
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).decode().lstrip()
                body = await reader.readexactly(int(header(head, "Content-Length") or 0))
                self._write = writer.write
                if head:
                    self._handle(head + body.decode())
        except (asyncio.IncompleteReadError, OSError):
            writer.close()

    def _handle(self, message):
        is_repeat = message in self.seen  # UDP sends again whenever this loop is slow to answer
        self.seen.append(message)
        method = message.split()[0]
        if method == "SIP/2.0":
            if not is_repeat:
                self._take_reply(message)
        elif method in ("REGISTER", "INVITE") and not self._authorized(method, message):
            challenge = f'Digest realm="{REALM}", nonce="{self._nonce}", qop="auth"'
            self._reply(message, "401 Unauthorized", f"WWW-Authenticate: {challenge}")
        elif method == "REGISTER":
            self.accepted += [] if is_repeat else [message]
            self._reply(message, "200 OK", f"Contact: {header(message, 'Contact')}")
        elif method == "INVITE":
            self.accepted += [] if is_repeat else [message]
            self._take_call(message)
        elif method != "ACK":
            self._reply(message, "200 OK")
            if method == "CANCEL":
                self.cancelled.set()

    def _take_call(self, invite):
        self.invited.set()
        contact = f"Contact: <{invite.split()[1]}>"
        if self.answers:
            self._reply(invite, "200 OK", contact, body=self._sdp("RTP/SAVP" in invite))
        else:
            self._reply(invite, "180 Ringing", contact)

    def _take_reply(self, reply):
        status = int(reply.split()[1])
        if status == 200 and "INVITE" in header(reply, "CSeq"):
            copied = [f"{name}: {header(reply, name)}" for name in ("Via", "From", "To", "Call-ID")]
            self._send(
                [f"ACK {header(reply, 'Contact').strip('<>')} SIP/2.0", *copied, "CSeq: 1 ACK"]
            )
        if status >= 200:
            self.replies.put_nowait(status)

    def _authorized(self, method, message):
        if not self.challenges:
            return True
        given = dict(re.findall(r'(\w+)="?([^",]*)', header(message, "Authorization") or ""))
        return bool(given) and given["response"] == md5(
            md5(USER, REALM, PASSWORD),
            *(self._nonce, given["nc"], given["cnonce"], "auth"),
            md5(method, given["uri"]),
        )

    def _sdp(self, secure):
        """Mu-law alone: this trunk takes no telephone events."""
        lines = ["v=0", "o=- 1 1 IN IP4 127.0.0.1", "s=-", "c=IN IP4 127.0.0.1", "t=0 0"]
        lines.append(f"m=audio {self.media_port} RTP/{'SAVP' if secure else 'AVP'} 0")
        return "\r\n".join([*lines, *[SRTP_KEY] * secure, ""])

    def _reply(self, request, status, *headers, body=""):
        copied = [f"{name}: {header(request, name)}" for name in ("Via", "From", "Call-ID", "CSeq")]
        to = header(request, "To")
        self._send(
            [f"SIP/2.0 {status}", *copied, f"To: {to}{';tag=t' * ('tag=' not in to)}", *headers],
            body,
        )

    def _send(self, lines, body=""):
        lines += ["Content-Type: application/sdp"] * bool(body)
        self._write("\r\n".join([*lines, f"Content-Length: {len(body)}", "", body]).encode())


@asynccontextmanager
async def running_trunk(tls=None, *, answers=True, challenges=True, host="127.0.0.1"):
    """On TLS if given a context, else on UDP."""
    trunk = Trunk(answers, challenges)
    loop = asyncio.get_running_loop()
    rtp = Datagrams(lambda packet, _: trunk.packets.put_nowait(packet))
    media, _ = await loop.create_datagram_endpoint(lambda: rtp, ("127.0.0.1", 0))
    if tls:
        server = await asyncio.start_server(trunk.serve, host, 0, ssl=tls)
        trunk.server = f"localhost:{server.sockets[0].getsockname()[1]}"
    else:
        sip = Datagrams(trunk.serve_datagram)
        server = trunk.udp = (await loop.create_datagram_endpoint(lambda: sip, (host, 0)))[0]
        trunk.server = f"{host}:{server.get_extra_info('sockname')[1]}"
    trunk.media_port = media.get_extra_info("sockname")[1]
    try:
        yield trunk
    finally:
        server.close()
        media.close()
