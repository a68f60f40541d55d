"""A phone on SIP. Importing this needs no extra; opening the phone needs `phone`."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING

from offhook.errors import needs_extra
from offhook.legs.sip.settings import SipSettings, TrunkSettings

if TYPE_CHECKING:
    from offhook.legs.audio import Ears, Voice
    from offhook.legs.sip.phone import SipPhone

__all__ = ["SipSettings", "TrunkSettings", "open_sip_phone"]


@asynccontextmanager
async def open_sip_phone(
    settings: SipSettings, voice: "Voice", ears: "Ears | None" = None
) -> AsyncIterator["SipPhone"]:
    """Listen, and register with the trunk if there is one. Leaving hangs up every call.

    baresip's state is global, so a process has one phone open at a time.
    """
    with needs_extra("phone", "Calling over SIP"):
        from offhook.legs.sip.phone import SipPhone
        from offhook.legs.sip.stack import open_stack

    async with (
        open_stack(settings) as stack,
        aclosing(SipPhone(stack, settings, voice, ears)) as phone,
    ):
        yield phone
        await phone.outlast_bridges()
