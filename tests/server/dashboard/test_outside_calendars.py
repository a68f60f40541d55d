"""Bookings that are kept in CalDAV or behind a webhook, on the front desk's calendar."""

import msgspec
import pytest

from offhook.business.desk import Booking
from offhook.runtime import clock
from tests.server.dashboard.scene import staff_of
from tests.support.outside import at, caldav, radicale, timed, webhook  # noqa: F401
from tests.support.parties import CLINIC, open_world

pytestmark = pytest.mark.peers


@pytest.fixture
async def world(tmp_path, certificates, resolver):
    async with open_world(tmp_path, certificates, resolver) as world:
        yield world


@pytest.fixture(params=["caldav", "webhook"])
def peer(request):
    return request.getfixturevalue(request.param)


async def test_ours_and_theirs_are_shown_as_that_system_has_them(world, peer):
    table = "caldav" if hasattr(peer, "app") else "webhook_desk"
    desk = {**CLINIC["desk"], "timezone": str(at(0).tzinfo), "hours": {"daily": "00:00-24:00"}}
    staff = await staff_of(world, {table: msgspec.to_builtins(peer.config), "desk": desk})
    zone, day = staff.business.zone, f"/dashboard/desk/business?day={at(12).date()}"
    ours = Booking(reference="K7M2QX4A", service="scan", start=at(10), name="Zoë Müller")
    assert await staff.business.desk.commit(await staff.business.desk.hold(ours, clock.now()))

    await peer.move(at(13))
    await peer.add(at(15))

    words = (await staff.get(day)).words
    assert f"Zoë Müller {at(13).astimezone(zone):%H:%M}" in words
    assert f"Busy {at(15).astimezone(zone):%H:%M}" in words
    assert "Change them there" in words and "New booking" not in words
    assert f"{at(13).astimezone(zone):%H:%M}" in (await staff.get("/dashboard/search?q=zoe")).words
    if table == "caldav":
        await peer.app.put(f"{timed(at(16), at(17))} SUMMARY:Stocktake")
        await peer.app.put(f"{timed(at(17), at(18))} SUMMARY:Interview CLASS:PRIVATE")
        words = (await staff.get(day)).words
        assert "Stocktake" in words and "Interview" not in words

    await peer.stack.aclose()
    words = (await staff.get(day)).words
    assert "did not answer" in words and "Nothing is booked" not in words
