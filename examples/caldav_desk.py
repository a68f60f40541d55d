"""Try your CalDAV calendar: book next week's first opening, move it and cancel it.

python caldav_desk.py offhook.toml    # a business's settings, with [business.caldav]
"""

import asyncio
import secrets
import sys
from datetime import UTC, datetime, timedelta

import offhook


async def main(settings):
    async with offhook.open_node(settings, beside=True) as node:
        desk, service = node.business.desk, node.business.card.services[0].id
        now, reference = datetime.now(UTC), secrets.token_hex(4)
        week = offhook.Window(now + timedelta(days=7), now + timedelta(days=14))
        for opening in await desk.availability(offhook.AvailabilityRequest(service, week, count=2)):
            wanted = offhook.Booking(
                reference=reference, service=service, start=opening.start, name="Test"
            )
            held = await desk.hold(wanted, until=now + timedelta(minutes=2))
            if held and await desk.commit(held):
                print(f"In the calendar at {(await desk.lookup(reference)).start:%a %d %b %H:%M}")
        await desk.cancel(reference)
        print("After cancelling:", await desk.lookup(reference))


asyncio.run(main(sys.argv[1]))
