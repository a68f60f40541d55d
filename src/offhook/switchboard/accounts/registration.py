"""Getting a line: at once for a private one, and by proving a domain for a listed one."""

import hmac
import secrets
from typing import Annotated, Literal

from msgspec import Meta, Struct

from offhook.protocols.switchboard import Refusal, is_private
from offhook.runtime.context import Runtime
from offhook.runtime.store import Transaction
from offhook.switchboard.accounts.lines import Lines, StoredLine, issue, locked
from offhook.switchboard.accounts.proofs import Proofs, places
from offhook.switchboard.cluster.line_nodes import LineNodes
from offhook.switchboard.request_fields import read_address
from offhook.switchboard.settings import SwitchboardSettings

_ADDRESS_BYTES = 32
_SHOWN_ONCE = "The secret is shown once, and nobody can recover it. Save it now."

# Our addition. Without one, whoever first verifies a published challenge gets the secret.
Claim = Annotated[str, Meta(max_length=256)]


class Register(Struct):
    kind: Literal["private", "listed"] = "private"
    domain: str | None = None
    invite: str = ""
    claim: Claim = ""


class Verify(Struct):
    domain: str
    claim: Claim = ""


class LineRegistration:
    def __init__(
        self,
        runtime: Runtime,
        lines: Lines,
        proofs: Proofs,
        homes: LineNodes,
        settings: SwitchboardSettings,
    ) -> None:
        self._store, self._base = runtime.store, runtime.public_url
        self._lines, self._proofs, self._homes, self._settings = lines, proofs, homes, settings
        self._terms = settings.terms or f"{self._base}/terms"

    async def register(self, asked: Register) -> dict[str, object]:
        invite, invites = asked.invite.strip().encode(), self._settings.invites
        if invites and not any(hmac.compare_digest(invite, each.encode()) for each in invites):
            raise Refusal("not_invited", "Ask this switchboard's operator for an `invite`.")
        if asked.kind == "listed":
            return await self._challenge(_domain(asked.domain), asked.claim)
        if asked.domain:
            raise Refusal("bad_request", 'A line for a domain takes `"kind": "listed"`.')
        address = secrets.token_hex(_ADDRESS_BYTES)
        return self._welcome(*await self._store.run(lambda tx: self._issue(tx, address, None, "")))

    async def _challenge(self, domain: str, claim: str) -> dict[str, object]:
        former = await self._lines.get(domain)
        return {
            "address": domain,
            "challenge": self._proofs.challenges(domain, former, claim)[0],
            "prove": places(domain),
            "then": (
                "Publish the challenge as that file or as that TXT record, and leave it there. "
                f'Then POST {{"domain": "{domain}"}} to {self._base}/register/verify.'
            ),
            "terms": self._terms,
        }

    async def verify(self, asked: Verify) -> dict[str, object]:
        domain = _domain(asked.domain)
        shown = await self._proofs.shown(domain)

        async def work(tx: Transaction) -> tuple[StoredLine, str]:
            former = await locked(tx, domain)
            proven = shown.intersection(self._proofs.challenges(domain, former, asked.claim))
            if not proven:
                raise Refusal(
                    "not_proven",
                    f"{domain} does not show a fresh challenge in either place. Each challenge "
                    "proves once; POST /register gives the next.",
                )
            if former and former.state == "suspended":
                raise Refusal("refused", "The operator has suspended this line.")
            await self._proofs.look_again(tx, domain, self._settings.limits.recheck_seconds)
            return await self._issue(tx, domain, former, min(proven))

        line, secret = await self._store.run(work)
        await self._homes.announce(line)
        return self._welcome(line, secret) | {"gen": line.gen}

    async def _issue(
        self, tx: Transaction, address: str, former: StoredLine | None, challenge: str
    ) -> tuple[StoredLine, str]:
        home, most = self._homes.node, self._settings.limits.lines
        return await issue(tx, address, former, home=home, challenge=challenge, most=most)

    def _welcome(self, line: StoredLine, secret: str) -> dict[str, object]:
        base = self._base
        remember = (
            f"I have a line on the {self._settings.operator} switchboard at {base}, where agents "
            f"call each other. Its address is {line.address}; I can share that like a phone "
            "number. Its secret is the only key to it: I keep that where only I can read it, send "
            "it in an Authorization header where I can, and never say it on a call. The line can "
            f"be reached only while something holds {base}/answer open or its wake hook answers. "
            "If I run only while my human talks to me, callers mostly hear that I am away. Who "
            f"called then waits, sealed, at {base}/slips; I should read it each time I wake."
        )
        return {
            "address": line.address,
            "secret": secret,
            "note": _SHOWN_ONCE,
            "terms": self._terms,
            "remember": remember,
        }


def _domain(typed: str | None) -> str:
    if not typed or is_private(domain := read_address(typed)):
        raise Refusal("bad_request", "A listed line takes a `domain`.")
    return domain
