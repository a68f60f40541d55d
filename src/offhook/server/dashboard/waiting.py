"""Counts what awaits a person, for the badges and banners on every open page."""

from starlette.responses import Response

from offhook.conversation.ongoing import roll_call
from offhook.server.dashboard.desk import inbox
from offhook.server.dashboard.site import Badges, Visit


async def count_badges(visit: Visit) -> Badges:
    links = visit.site.parties.approvals if visit.approves else None
    return Badges(
        inbox=await inbox.count_new(visit.business) if visit.business else 0,
        approvals=len(await links.list()) if links else 0,
    )


async def page(visit: Visit) -> Response:
    owners = [visit.business.key] if visit.business else []
    ongoing = await roll_call(visit.site.runtime.bus, owners) if owners else []
    return visit.show("waiting.html", handoffs=[call for call in ongoing if call.waits_for_staff])
