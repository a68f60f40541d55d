import asyncio
from urllib.parse import quote

from offhook.calls.tasks import Book, Message, Principal
from tests.server.dashboard.scene import keep_call, staff_of
from tests.server.dashboard.venues import SALON, book


async def kinds_found(visitor, typed, page="/dashboard/search"):
    text = (await visitor.get(f"{page}?q={quote(typed)}")).text
    kinds = {kind for kind in ("Bookings", "Inbox", "Receipts") if f"<h2>{kind}</h2>" in text}
    return kinds | ({"Calls"} if "replay?call=" in text else set())


async def test_one_search_finds_whatever_was_typed_however_it_was_typed(world, database):
    salon = await staff_of(world, SALON, host_tables={"database": database})
    zoe = Principal("Zoë Müller", "+14635550142")
    report = await salon.scene.call(Book("cut"), Message("A crème rinse, 50% off?"), principal=zoe)
    await book(salon.business, "2030-06-07 10:00", "Søren O\u2019Neill", contact="+442079460958")
    await keep_call(salon.scene.host, "business", "c1", peer="+442079460958")
    await asyncio.sleep(5)
    made, everything = report.outcomes[0], {"Bookings", "Inbox", "Receipts", "Calls"}

    for typed, expected in [
        *((name, everything) for name in ("zoe", "ZOË", "Zoe\u0308", "muller zoe")),
        *(
            (number, everything - {"Receipts"})
            for number in ("(463) 555-0142", "463.555.0142", "+1 463 555 0142", "555\u20110142")
        ),
        *(
            (number, {"Bookings", "Calls"})
            for number in ("020 7946 0958", "+44 (0)20 7946 0958", "0044 20 7946 0958")
        ),
        ("soren o'neill", {"Bookings"}),
        ("creme 50%", {"Inbox"}),
        (made.reference.lower(), everything - {"Inbox"}),
        (made.receipt_id, {"Receipts", "Calls"}),
        *((nothing, set()) for nothing in ("zoe soren", "%%", "z_e", "\0", "555 0143")),
    ]:
        assert await kinds_found(salon, typed) == expected, typed
    assert await kinds_found(salon, "creme", "/dashboard") == {"Inbox"}
    operator = await salon.scene.visitor(salon.scene.platform)
    for typed in (made.receipt_id, "zoe"):
        assert await kinds_found(operator, typed) == {"Receipts", "Calls"}
