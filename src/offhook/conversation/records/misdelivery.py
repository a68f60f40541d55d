"""A receipt that reached the wrong hands is not kept, and its sender is told (ATEP 9)."""

from offhook.identity.identity import Identity
from offhook.protocols.atep.card import SignedCard
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.receipt import Receipt
from offhook.protocols.canonical import digest
from offhook.runtime import clock
from offhook.runtime.context import Runtime

_NOTICE = """\
At {time:%Y-%m-%d %H:%M} UTC, the ATEP agent whose card names you as its technical contact sent \
{name} a receipt for another principal or party.

Under section 9 of ATEP this is a presumed breach. We have deleted the receipt and kept no copy.

Its card: {theirs}
Our card: {ours}
The session in which it came: {session!r}
"""


class Misdelivered(AtepError):
    def __init__(self) -> None:
        super().__init__("malformed", "The receipt names another principal or party.")


def check_addressee(receipt: Receipt, principal_id: str, party_id: str) -> None:
    if (receipt.principal.id, receipt.party.id) != (principal_id, party_id):
        raise Misdelivered


async def report_misdelivery(
    runtime: Runtime, owner: str, ours: Identity, sender: SignedCard, session: str
) -> None:
    """Tell a receipt's sender that it reached the wrong party, quoting nothing from it."""
    text = _NOTICE.format(
        time=clock.now(), name=ours.party.name, theirs=sender.url, ours=ours.url, session=session
    )
    await runtime.store.run(
        lambda tx: runtime.outbox.add(
            tx,
            "n_" + digest(f"{sender.url} {session}".encode())[-16:],
            owner=owner,
            to=sender.card.contact.technical,
            subject="A misdelivered ATEP receipt",
            text=text,
        )
    )
