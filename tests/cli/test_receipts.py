import json
from datetime import datetime

import icalendar
import pytest

from offhook import Book, Cancel, Reschedule, open_node
from offhook.conversation.records.ical import to_ical
from offhook.protocols.atep.receipt import Receipt
from offhook.testing.demo_parties import in_memory
from tests.support.commands import NUMBER
from tests.support.parties import yes


@pytest.fixture
async def bundle(command, salon, home):
    await command("call", NUMBER, "--book", "haircut", "--yes")
    await command("receipts", "export", "--out", "bundle.json")
    return json.loads((home / "bundle.json").read_text())


async def proofs(command, *flags):
    ran = await command("verify", "bundle.json", "--json", *flags)
    return ran.code, [signer["proved_by"] for signer in json.loads(ran.out)["signers"]]


async def test_both_sides_find_the_receipt_by_id_or_reference(command, bundle, home):
    listed = json.loads((await command("receipts", "list", "--json")).out)
    reference = bundle["receipt"]["reference"]
    for config in "offhook.toml", "salon/offhook.toml":
        for which in listed["id"], reference.lower():
            ran = await command("receipts", "export", which, "--config", config)
            assert json.loads(ran.out) == bundle
    assert reference in (await command("receipts", "show")).out
    assert (await command("receipts", "show", "NOSUCH")).code == 2
    assert "log" not in json.loads((await command("receipts", "export", "--without-log")).out)

    assert (await command("receipts", "export", "--out", "bundle.json", "--ics")).code == 2
    assert json.loads((home / "bundle.json").read_text()) == bundle
    await command("receipts", "export", "--out", "cut.ICS")
    (event,) = icalendar.Calendar.from_ical((home / "cut.ICS").read_bytes()).events
    assert event.start == datetime.fromisoformat(bundle["receipt"]["details"]["start"])


async def test_intact_is_kept_apart_from_who_signed(command, bundle):
    ran = await command("verify", "bundle.json")
    assert (ran.code, ran.out.count("not proved")) == (0, 2)

    ours = (await command("keys", "list")).out.split()[0]
    assert await proofs(command, "--key", ours) == (0, ["key", None])
    assert await proofs(command, "--key", "-someone-else") == (1, [])
    assert await proofs(command, "--live") == (1, [None, "live"])  # our own card is not up
    assert await proofs(command, "--live", "--key", ours) == (0, ["key", "live"])


async def test_an_old_receipt_survives_rotation_but_not_a_leak_before_it(command, bundle):
    async with open_node("offhook.toml"):
        await command("keys", "rotate", "--config", "salon/offhook.toml")
        assert await proofs(command, "--live") == (0, ["live", "live"])
        assert (await command("call", NUMBER, "--book", "haircut", "--yes")).code == 0

        await command("keys", "rotate", "--leaked-at", "2020-01-01 00:00Z")
        assert await proofs(command, "--live") == (1, [None, "live"])


async def test_each_file_gets_its_own_verdict(command, bundle, home):
    text = json.dumps(bundle, indent=1)
    files = {
        "as-windows-saves.json": ("\ufeff" + text.replace("\n", "\r\n")).encode(),
        "changed.json": text.replace("Haircut", "Haircuts").encode(),
        "deep.json": b"[" * 100_000,
        "empty.json": b"",
        "other.json": b'{"receipt": 1}',
        "utf-16.json": text.encode("utf-16"),
    }
    (home / "many").mkdir()
    for name, content in files.items():
        (home / "many" / name).write_bytes(content)

    ran = await command("verify", "many", "absent.json")

    assert (ran.code, ran.err) == (2, "")
    assert ["FAILED" in line for line in ran.out.splitlines()[:7]] == [False] + [True] * 6
    assert (await command("verify", "many")).code == 1


async def test_a_card_is_checked_at_its_url_and_a_changed_one_fails(command, salon, home):
    ran = await command("card", "check", salon.identity.url)
    assert (ran.code, "haircut" in ran.out) == (0, True)

    card = home / "salon/card.json"
    card.write_text(card.read_text().replace("0100", "0101"))
    assert (await command("card", "check", card)).code == 1
    assert (await command("card", "check", "absent.json")).code == 2
    assert "directory" in (await command("card", "check", home / "salon")).err


async def test_the_calendar_entries_of_one_booking_update_one_event(tmp_path):
    async with in_memory(tmp_path) as parties:
        tasks = Book("scan", days=("tue",)), Reschedule(days=("thu",)), Cancel()
        report = await parties.call(*tasks, approver=yes)
    receipts = [bundle["receipt"] for bundle in report.bundles]
    receipts[0]["summary"] = "Fine\r\nEND:VEVENT\r\nBEGIN:VEVENT\x1b"

    entries = [icalendar.Calendar.from_ical(to_ical(Receipt.from_wire(r))) for r in receipts]

    events = [event for entry in entries for event in entry.events]
    assert [event["STATUS"] for event in events] == ["CONFIRMED", "CONFIRMED", "CANCELLED"]
    assert [event.start.weekday() for event in events] == [1, 3, 3]
    assert len({event["UID"] for event in events}) == 1
    assert events[0]["DESCRIPTION"].isprintable()
