"""A salon and a late restaurant, and a busy day at each."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from offhook.business.desk import Booking
from offhook.business.front_desk import FrontDesk
from offhook.business.quotas import new_reference

NEW_YORK = ZoneInfo("America/New_York")
SALON = {
    "name": "Juniper Salon",
    "answers": [{"question": "Is there parking?", "answer": "Yes, behind the building."}],
    "desk": {
        "timezone": "America/New_York",
        "hours": {"mon-fri": "09:00-18:00", "sat": "09:00-14:00"},
        "closed": ["2030-12-24 to 2030-12-26"],
        "currency": "USD",
        "services": [
            {"id": "cut", "name": "Cut", "minutes": 45, "price": 55},
            {"id": "colour", "name": "Colour", "minutes": 90, "cancellation_fee": 30},
            {"id": "blow-dry", "name": "Blow-dry", "minutes": 30},
            {"id": "fringe", "name": "Fringe trim", "minutes": 15},
        ],
        "providers": [
            {"name": "Ana"},
            {"name": "Bea", "hours": {"mon-sat": "11:00-18:00"}},
            {"name": "Carlos", "services": ["cut", "fringe"]},
        ],
    },
}
RESTAURANT = {
    "name": "Luigi's",
    "desk": {
        "timezone": "America/New_York",
        "hours": {"tue-thu": "18:00-23:00", "fri-sat": "18:00-03:00"},
        "tables": [
            {"name": name, "seats": seats}
            for name, seats in {"Window": 2, "Bar": 2, "Booth 1": 4, "Booth 2": 4}.items()
        ]
        + [{"name": f"Terrace {n}", "seats": 4} for n in range(1, 7)]
        + [{"name": "Round", "seats": 8}],
    },
}
SALON_DAY = [
    ("09:00", "Priya Raman", "colour", "Ana"),
    ("09:15", "Tom Okafor", "cut", "Carlos"),
    ("10:30", "Jo Lindqvist", "fringe", "Carlos"),
    ("11:00", "Maximiliana Featherstonehaugh", "cut", "Bea"),
    ("11:15", "Noor Haddad", "blow-dry", "Ana"),
    ("13:30", "Zoë Müller", "colour", "Bea"),
    ("14:00", "Li Wei", "cut", "Ana"),
    ("16:00", "Sam Sample", "cut", "Carlos"),
]
RESTAURANT_NIGHT = [
    ("18:00", "Priya Raman", "table-2", "Window"),
    ("18:30", "Tom Okafor", "table-4", "Booth 1"),
    ("19:00", "Jo Lindqvist", "table-7", "Round"),
    ("19:45", "Noor Haddad", "table-2", "Window"),
    ("20:00", "Li Wei", "table-3", "Terrace 1"),
    ("21:15", "Zoë Müller", "table-4", "Booth 2"),
    ("23:30", "Sam Sample", "table-2", "Bar"),
]


def local(text):
    return datetime.fromisoformat(text).replace(tzinfo=NEW_YORK)


async def book(business, start, name="Sam Sample", service="cut", provider=None, **more):
    booking = Booking(
        reference=new_reference(),
        service=service,
        start=local(start),
        name=name,
        provider=provider,
        duration_minutes=business.schedule.services[service].minutes,
        **{"contact": "+14635550123", **more},
    )
    return await FrontDesk(business).save(booking, None, tell=False, insist=True)


async def fill(business, day, bookings):
    return {
        name: await book(business, f"{day} {time}", name, *rest, contact=f"+146355501{50 + n}")
        for n, (time, name, *rest) in enumerate(bookings)
    }


async def booked_on(business, day):
    """Each booking that starts from that day's 06:00 to the next's, as the clocks show it."""
    start = local(f"{day} 06:00")
    found = await business.desk.between(start, start + timedelta(days=1))
    return {each.name: (f"{each.start:%a %H:%M%z}", each.provider) for each in found}
