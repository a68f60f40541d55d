"""A caller that binds honestly, and then sends whatever a test tells it to."""

import json
from datetime import timedelta

from offhook.conversation.handshake import HandshakeDriver
from offhook.conversation.live import LiveCall
from offhook.conversation.timeline import Timeline
from offhook.protocols.atep.delegation import (
    Delegation,
    HealthcareAuthorization,
    sign_delegation,
)
from offhook.protocols.atep.frames import HelloFrame
from offhook.protocols.atep.matching import nonce_for
from offhook.protocols.atep.receipt import sign_receipt
from offhook.protocols.atep.values import new_id
from offhook.runtime import clock
from tests.support.parties import CALLER_NUMBER

CHALLENGE = "7204"
EVERY_INTENT = ["availability", "book", "reschedule", "cancel", "quote", "message", "handoff"]


def code(envelope):
    """An error's code, or else the type of the message."""
    return envelope["body"]["code"] if envelope["type"] == "error" else envelope["type"]


def at(business, days=2, hour=10):
    """A time at which the business is open, as the wire has it."""
    day = clock.now().astimezone(business.zone) + timedelta(days=days)
    return day.replace(hour=hour, minute=0, second=0, microsecond=0).isoformat()


class Puppet:
    """Works on plain JSON, and borrows a real platform's card, key and revocation URL."""

    def __init__(self, world, caller, business):
        self.world, self.platform, self.business = world, caller.platform, business
        self.key = self.platform.identity.keyring.key
        self.endpoint = business.identity.signed_card.card.endpoint
        self.session = None
        self.last = None
        self.spoken = "An AI. ATEP."

    def envelope(self, type, body, **changes):
        wire = {
            "atep": "1.0",
            "id": new_id("m"),
            "ts": clock.now().isoformat(),
            "from": self.platform.identity.party.id,
            "type": type,
            "human_audible": False,
            "body": body,
        }
        if type != "hello":
            wire["session"] = self.session
        return self.key.signed({**wire, **changes})

    async def post(self, envelope, url=None):
        url = url or (f"{self.endpoint}/{self.session}/messages" if self.session else self.endpoint)
        raw = envelope if isinstance(envelope, bytes) else json.dumps(envelope).encode()
        reply = await self.platform.runtime.fetcher.request("POST", url, raw)
        self.last = json.loads(reply.body)
        return self.last

    async def send(self, type, body, **changes):
        return await self.post(self.envelope(type, body, **changes))

    async def poll(self, after=None):
        url = f"{self.endpoint}/{self.session}/messages?after={after or self.last['id']}"
        reply = await self.platform.runtime.fetcher.request("GET", url)
        if reply.status == 404:
            return None
        self.last = json.loads(reply.body)
        return self.last

    def hello(self, call_id=None):
        return {
            "call_ref": {
                "from": CALLER_NUMBER,
                "to": self.business.settings.numbers[0],
                "connected_at": clock.now().isoformat(),
                "nonce": nonce_for(call_id),
            },
            "caller_card": self.platform.identity.url,
            "challenge": CHALLENGE,
            "records": False,
            "language": "en",
            "intents": EVERY_INTENT,
        }

    async def bind(self, *, keyed=CHALLENGE, heard=None):
        """Dial and bind, and return the reply to `bind`. The call stays up as `self.call`."""
        leg = await self.world.network.phone(CALLER_NUMBER).dial(self.business.settings.numbers[0])
        hello = self.hello(leg.info.call_id)
        self.call = await self.world.stack.enter_async_context(LiveCall(leg, Timeline()))
        async with HandshakeDriver(self.call, "caller", self.spoken, HelloFrame()) as opening:
            await opening.peer()
            ack = await self.send("hello", hello)
            self.session = ack["session"]
            opening.challenges(keyed, ack["body"]["challenge"], 100)
            await opening.matched()
        return await self.send("bind", {"heard": heard or ack["body"]["challenge"]})

    async def delegation(self, name="Alex Example", principal_id="alex", **changes):
        """Signed and known to the platform, so that it is in force until revoked."""
        now, self.delegation_id = clock.now(), new_id("d")
        await self.platform.runtime.store.execute(
            "INSERT INTO caller_delegations VALUES (?, 'call', '', '', '', ?, 0)",
            *(self.delegation_id, now.timestamp() + 86400),
        )
        url = self.platform.identity.url
        base = self.platform.runtime.public_url
        wire = {
            "principal": {
                "id": principal_id,
                "name": name,
                "contact": CALLER_NUMBER,
                "platform": url,
            },
            "scope": EVERY_INTENT,
            "caps": {},
            "identity_verification": "none",
            "issued": now.isoformat(),
            "expires": (now + timedelta(hours=1)).isoformat(),
            "revocation_url": f"{base}/atep/delegations/{self.delegation_id}",
            **changes,
        }
        authorization = HealthcareAuthorization("They asked us to.", now.date())
        return sign_delegation(Delegation.from_wire(wire), self.key, authorization)

    async def delegated(self, delegation=None, **changes):
        assert code(await self.bind()) == "bound"
        ack = await self.send("delegation", delegation or await self.delegation(**changes))
        assert ack["body"] == {"accepted": True}
        return self

    async def ask(self, intent, **request):
        return await self.send("intent", {"intent": intent, "request": request})

    async def propose(self, start=None, service="check-up"):
        """Ask to book, and return the answerer's read-back."""
        result = await self.ask("book", service=service, start=start or at(self.business))
        assert result["body"]["response"]["outcome"] == "booked"
        self.reference = result["body"]["response"]["reference"]
        return (await self.poll())["body"]

    def mandate(self, action, reference, terms, **changes):
        now = clock.now()
        wire = {
            "for": action,
            "reference": reference,
            "terms": terms,
            "issued": now.isoformat(),
            "expires": (now + timedelta(minutes=30)).isoformat(),
        }
        return self.key.signed({**wire, **changes}, "credential")

    async def countersign(self, receipt):
        return await self.send("receipt", sign_receipt(receipt, "caller", self.key))

    async def book(self, start=None, service="check-up"):
        receipt = await self.send("confirm", await self.propose(start, service))
        return (await self.countersign(receipt["body"]))["body"]


async def bookings(business):
    now = clock.now()
    return await business.desk.between(now, now + timedelta(days=400))
