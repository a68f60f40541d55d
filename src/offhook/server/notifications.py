"""Passes a party's news on: to a signed webhook, and by mail to a business's staff."""

import hashlib
import logging
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import msgspec

from offhook.business.business import Business
from offhook.conversation.events import Kind, Listener
from offhook.conversation.records.archive import Archive
from offhook.errors import Unreachable
from offhook.integrations.webhook_settings import WebhookSettings
from offhook.integrations.webhooks import deliver, signing_key
from offhook.protocols.atep.values import new_id
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.store import Transaction

log = logging.getLogger(__name__)

POST_JOB = "webhook"
INSIST_FOR = timedelta(days=3)
THEN_EVERY = timedelta(days=1)
"""A notice that is still not taken is tried this often, for as long as its record is kept."""

_SUBJECTS = {
    "booked": "A new booking",
    "rescheduled": "A booking was moved",
    "cancelled": "A booking was cancelled",
    "message": "A new message",
    "quote": "A quote was accepted",
}
_NO_DETAILS = "This mail holds no patient details. They are on the front desk's dashboard."


class Webhook:
    def __init__(self, runtime: Runtime, settings: WebhookSettings) -> None:
        self._runtime, self._url, self._key = runtime, settings.url, signing_key(settings.secret)
        runtime.jobs.handle(POST_JOB, self._post)

    def follow(self, archive: Archive, retention_days: int) -> None:
        async def enqueue(tx: Transaction, kind: Kind, facts: Mapping[str, Any]) -> None:
            notice = {"type": kind, "party": archive.owner, "data": facts}
            # The same news told twice, as when a peer repeats itself, has the same id.
            name = f"n_{hashlib.sha256(msgspec.json.encode(notice)).hexdigest()[:32]}"
            body = msgspec.json.encode({**notice, "timestamp": clock.now()}).decode()
            job = {
                "id": name,
                "body": body,
                "slow_from": (clock.now() + INSIST_FOR).timestamp(),
                "until": (clock.now() + timedelta(days=retention_days)).timestamp(),
            }
            await self._runtime.jobs.enqueue(tx, POST_JOB, job, key=name)

        archive.news.listeners.append(enqueue)

    async def _post(self, job: dict[str, Any]) -> None:
        body = job["body"].encode()
        try:
            await deliver(self._runtime.fetcher, self._url, self._key, job["id"], body)
        except Unreachable as problem:
            runtime = self._runtime
            now = (await runtime.trusted_time.now()).timestamp()
            if now >= job["until"]:
                log.error("notice %s was never taken, and is dropped. %s", job["id"], problem)
            elif now < job.get("slow_from", job["until"]):  # an earlier release stored none
                raise
            else:
                log.warning("notice %s is still not taken. %s", job["id"], problem)
                due = clock.now() + THEN_EVERY
                await runtime.store.run(
                    lambda tx: runtime.jobs.enqueue(tx, POST_JOB, job, due, job["id"])
                )


def mail_to_staff(business: Business, addresses: tuple[str, ...]) -> Listener:
    async def enqueue(tx: Transaction, kind: Kind, facts: Mapping[str, Any]) -> None:
        if (subject := _SUBJECTS.get(facts["outcome"] if kind == "booking" else kind)) is None:
            return
        text = _NO_DETAILS if business.settings.healthcare else _details(kind, facts)
        for address in addresses:
            await business.runtime.outbox.add(
                tx,
                new_id("mail"),
                owner=business.key,
                to=address,
                subject=f"{business.settings.name}: {subject}",
                text=text,
            )

    return enqueue


def _details(kind: Kind, facts: Mapping[str, Any]) -> str:
    """A caller's words stay on one labelled line, where they cannot pass for ours."""
    if kind == "booking":
        booking = facts["booking"]
        rows = {
            "Agreed": facts["summary"],
            "With": booking.provider,
            "Number": booking.contact,
            "Reason": booking.reason,
            "Their note": booking.note,
        }
    elif kind == "message":
        message = facts["message"]
        rows = {
            "From": facts["name"],
            "Number": message.callback.number,
            "For": message.to,
            "Their message": message.text,
            "Reference": facts["reference"],
        }
    else:
        rows = {
            "From": facts["name"],
            "Number": facts["contact"],
            "They asked for": facts["description"].text,
            "Price": facts["offer"].price,
            "Reference": facts["reference"],
        }
    return "\n".join(f"{label}: {' '.join(str(v).split())}" for label, v in rows.items() if v)
