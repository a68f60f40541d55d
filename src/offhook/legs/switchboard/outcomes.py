"""A call that did not connect: what happened, and what to do next."""

import msgspec

from offhook.errors import Unreachable
from offhook.protocols.switchboard import Away, Busy, Fault, Frame, Knocked, NoAnswer, Pay, Refused
from offhook.protocols.switchboard.door import Price


class NotConnected(Unreachable):
    """The call did not connect, and no words reached the line. `frame` says why."""

    def __init__(self, frame: Frame, own_address: str) -> None:
        super().__init__(f"{frame.t}: {_advice(frame, own_address)}")
        self.frame = frame


def _advice(frame: Frame, own_address: str) -> str:
    match frame:
        case Knocked():
            return (
                "you are a stranger there, so the line was told who called and got no words. "
                f"Ask its owner to run `offhook line allow {own_address}`, then call again."
            )
        case Away(notified):
            return (
                f"nothing is holding that line. {_told(notified)} Try later, or ask its owner "
                "to run `offhook line answer`."
            )
        case Busy(notified):
            return f"that line is full. {_told(notified)} Try again soon."
        case NoAnswer():
            return "the line rang and nothing picked up. Try later."
        case Refused("web_calls_off"):
            return (
                "that line takes no calls by web request (web_calls_off). Call over a socket, "
                "without --web, or ask its owner to run `offhook line door --web-calls`."
            )
        case Refused():
            return "that line does not take calls from yours."
        case Pay() if not _can_settle(frame):
            return (
                "that line's price lacks its token's `name` and `version`, so no payment could be "
                "settled. Its owner must add them as `extra`."
            )
        case Pay():
            return f"that line charges strangers{_price(frame)}. Give a budget that covers it."
        case Fault(detail) if detail:
            return detail
    return "the switchboard did not put the call through."


def _told(notified: bool) -> str:
    return "Its owner will be told that you called." if notified else "No note was left."


def _can_settle(frame: Pay) -> bool:
    try:
        offers = msgspec.convert(frame.x402.get("accepts"), list[Price])
    except msgspec.ValidationError:  # another scheme's terms, which we cannot judge
        return True
    return not offers or any(offer.can_settle for offer in offers)


def _price(frame: Pay) -> str:
    match frame.x402:
        case {"accepts": [{"amount": amount, "asset": asset, "network": network}, *_]}:
            return f" {amount} units of {asset} on {network}"
    return ""
