"""Ways to make a real business lie, and a real caller's network fail."""

import copy

from offhook.business.atep import answerer
from offhook.errors import Unreachable
from offhook.protocols.atep.messages import BODIES, TYPES
from offhook.protocols.atep.receipt import sign_receipt
from tests.support.parties import CLINIC_NUMBER


async def call(caller, business, *tasks, **options):
    return await caller.call(CLINIC_NUMBER, *tasks, card=business.identity.url, **options)


def statuses(report):
    return [outcome.status for outcome in report.outcomes]


def rewrite(business, type, change):
    """Have `change` edit the body of each such message before the business signs and logs it."""
    identity, seal = business.identity, business.identity.seal

    def dishonest(body, session, *, wire_body=None, **options):
        if TYPES[body.__class__] == type:
            wire_body = copy.deepcopy(wire_body or body.to_wire())
            change(wire_body)
            if type == "receipt":
                wire_body = sign_receipt(wire_body, "answerer", identity.keyring.key)
            body = BODIES[type].from_wire(wire_body)
        return seal(body, session, wire_body=wire_body, **options)

    identity.seal = dishonest


def interject(monkeypatch, type, body):
    """Answer the first such request with `body`. After a `release_ack`, answer it truly."""
    handle, put_off = answerer._handle, []

    async def handle_otherwise(step, request):
        if request.type == type and not put_off:
            put_off.append(request)
            step.reply(body)
        else:
            await handle(step, put_off[0] if request.type == "release_ack" else request)

    monkeypatch.setattr(answerer, "_handle", handle_otherwise)


class Outage:
    """Cuts the caller off at its first request that holds `trigger`, until `down` is cleared."""

    def __init__(self, caller, trigger, *, delivered=True):
        fetcher = caller.platform.runtime.fetcher
        self._request, fetcher.request = fetcher.request, self.request
        self._trigger, self._delivered, self.down = trigger, delivered, False

    async def request(self, method, url, body=None, *more, **options):
        if self._trigger and self._trigger in (body or b""):
            self._trigger, self.down = None, True
            if self._delivered:
                await self._request(method, url, body, *more, **options)
        if self.down:
            raise Unreachable("The network is down.")
        return await self._request(method, url, body, *more, **options)


def on_disk(runtime):
    """Every byte that a node has stored, the write-ahead log included."""
    return b"".join(path.read_bytes() for path in runtime.data.rglob("*") if path.is_file())
