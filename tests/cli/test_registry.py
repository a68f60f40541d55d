"""`offhook registry` and `offhook conform`, with real TLS and calls in memory."""

import json
from functools import partial

import pytest

from offhook import open_node
from offhook.legs.memory import MemoryNetwork
from offhook.testing.conformance.tester import open_tester
from tests.support.commands import NUMBER
from tests.support.network import free_port
from tests.support.registry import REGISTRY_NUMBER

ROLES = {
    "registry": f"""
        [registry]
        name = "Example Registry"
        email = "it@registry.example"
        number = "{REGISTRY_NUMBER}"
        testers = ["{{caller}}/.well-known/atep.json"]
    """,
    "clinic": f"""
        [business]
        name = "Cedar Grove Clinic"
        email = "it@clinic.example"
        numbers = ["{NUMBER}"]
        [business.desk]
        timezone = "America/New_York"
        currency = "USD"
        hours.mon-sun = "09:00-17:00"
        [[business.desk.services]]
        id = "scan"
        name = "Scan"
        minutes = 30
        reschedule_fee = 20
        cancellation_fee = 50
    """,
    "caller": """
        [caller]
        name = "Example Assistant"
        email = "it@caller.example"
        back_off_minutes = 0
        principal.name = "Alex Example"
        principal.contact = "+14635550142"
    """,
}


@pytest.fixture
async def urls(home, certificates, monkeypatch):
    """A registry and a clinic that are running, and a caller's settings in `offhook.toml`."""
    urls = {role: f"https://127.0.0.1:{free_port()}" for role in ROLES}
    for role, table in ROLES.items():
        (home / f"{'offhook' if role == 'caller' else role}.toml").write_text(f"""
            data = "{role}"
            registries = ["{urls["registry"]}"]
            [server]
            listen = "{urls[role].removeprefix("https://")}"
            tls_cert = '{certificates.cert}'
            tls_key = '{certificates.key}'
            [fetch]
            ca = '{certificates.ca}'
            allow = ["127.0.0.1"]
            {table.format(**urls)}
        """)
    network = MemoryNetwork(speed=50)
    phone = network.phone("+14635550142")
    monkeypatch.setattr("offhook.cli.commands.call.open_node", partial(open_node, phone=phone))
    monkeypatch.setattr(
        "offhook.cli.commands.conform.open_tester", partial(open_tester, phone=phone)
    )
    monkeypatch.setattr("offhook.identity.registries.POLL_SECONDS", 0.05)
    async with (
        open_node(home / "registry.toml", phone=network.phone(REGISTRY_NUMBER)),
        open_node(home / "clinic.toml", phone=network.phone(NUMBER)),
    ):
        yield urls


async def test_a_business_registers_and_is_then_called_by_its_number_alone(
    command, urls, monkeypatch
):
    fees = []

    async def approve(question):
        fees.append(question.terms.fee.amount)
        return True

    monkeypatch.setattr("offhook.cli.ui.terminal.approve", approve)
    assert (await command("registry", "lookup", NUMBER)).code == 1

    registered = await command("registry", "register", "--config", "clinic.toml")
    call = partial(command, "call", "+1 463 555 0100", "--yes", "--json")
    (booked,) = json.loads((await call("--book", "scan")).out)["outcomes"]
    (moved,) = json.loads((await call("--reschedule", booked["reference"])).out)["outcomes"]
    (cancelled,) = json.loads((await call("--cancel", booked["reference"])).out)["outcomes"]

    assert "verified and proven" in registered.out
    assert (moved["status"], cancelled["status"], fees) == ("rescheduled", "cancelled", [20, 50])
    assert (await command("registry", "forget", NUMBER, "--config", "registry.toml")).code == 0
    assert (await command("registry", "lookup", NUMBER)).code == 1


async def test_a_statement_is_printed_saved_and_listed(command, urls, home):
    await command("registry", "register", "--config", "clinic.toml")

    ran = await command("conform", NUMBER, "--level", 0, "--out", "statement.json", "--submit")

    assert ran.code == 0, ran
    assert "pass         4.1  signs its card" in ran.out
    assert json.loads((home / "statement.json").read_text())["passed"] is True
    entry = json.loads((await command("registry", "lookup", NUMBER)).out)
    assert entry["conformance"]["level"] == 0
    again = await command("conform", NUMBER, "--level", 0, "--out", "statement.json")
    assert (again.code, "exists already" in again.err) == (2, True)


async def test_a_missing_card_does_not_reach_level_0(command, urls):
    ran = await command("conform", f"{urls['clinic']}/nothing.json", "--level", 0)
    assert (ran.code, "Level 0 not reached" in ran.out) == (1, True)


async def test_an_operator_lists_a_platform_and_takes_it_off(command, urls):
    operator = partial(command, "registry")

    added = await operator("add-platform", urls["registry"], "--config", "registry.toml")
    business = await operator("add-platform", urls["clinic"], "--config", "registry.toml")

    assert (added.code, business.code) == (0, 2)
    assert "code 10" in added.out
    assert (await operator("remove-platform", "10", "--config", "registry.toml")).code == 0
    assert (await operator("remove-platform", "11", "--config", "registry.toml")).code == 1


async def test_only_our_own_numbers_are_registered(command, urls):
    ran = await command("registry", "register", "+14635550177", "--config", "clinic.toml")
    assert (ran.code, "Only the numbers" in ran.err) == (2, True)
