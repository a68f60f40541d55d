"""The tester: `async with open_tester(config)`, then a method for each kind of candidate."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
from msgspec import structs
from starlette.routing import Route

from offhook.caller import plan
from offhook.calls.tasks import Principal
from offhook.conversation.brains.settings import BrainSettings
from offhook.errors import SettingsError, UsageError
from offhook.legs.sip.address import is_sip_address
from offhook.protocols.atep.card import SignedCard
from offhook.protocols.atep.statement import Statement
from offhook.protocols.canonical import Json
from offhook.runtime import clock
from offhook.runtime.numbers import parse_number
from offhook.server.config import BusinessTable, Config
from offhook.server.node import Node, open_node
from offhook.testing.conformance import appointments, enquiries, handshakes, healthcare
from offhook.testing.conformance.cards import judge_card
from offhook.testing.conformance.cooperation import Cooperate, no_cooperation
from offhook.testing.conformance.dialler import Dialler
from offhook.testing.conformance.findings import Findings
from offhook.testing.conformance.server import ProbeServer
from offhook.testing.conformance.tap import Tap

REFERENCE = "conformance"
"""The key of the reference answerer, among the tester's hosted businesses."""
NO_QUOTA = 1_000_000

Scenario = Callable[[Dialler], Coroutine[Any, Any, None]]

_SCENARIOS: tuple[Scenario, ...] = (
    handshakes.wrong_keys,
    handshakes.wrong_heard,
    handshakes.no_frame,
    handshakes.rejections,
    handshakes.forged_delegation,
    appointments.other_summary,
    appointments.revoked,
    appointments.beyond_the_delegation,
    enquiries.message,
    enquiries.quote,
    enquiries.handoff,
)


@dataclass(frozen=True)
class TestRun:
    statement: Statement
    signed: Json
    left_booked: tuple[str, ...] = ()
    """The references of bookings that may still stand, which a person must cancel."""


class Tester:
    def __init__(self, node: Node, principal: Principal) -> None:
        self.platform = node.caller.platform
        self._node, self._principal = node, principal

    async def card(self, candidate: str, card: str | None = None) -> TestRun:
        """Test level 0. `candidate` is a card's URL or domain, or a number. Nobody is called."""
        findings, found = Findings(0), None
        if card is None and not _is_target(candidate):
            candidate, card = "", candidate
        with findings.scenario("card-served"):
            found = await self._judge_card(findings, self._number(candidate), card)
        return self._result(0, findings, found)

    async def caller(self, cooperate: Cooperate) -> TestRun:
        """Test level 1. `cooperate` is told each time that the candidate should call."""
        if REFERENCE not in self._node.parties.businesses:
            raise UsageError("To test a caller, open the tester with `takes_calls`.")
        business, findings = self._node.parties.businesses[REFERENCE], Findings(1)
        tap = Tap(
            [
                route
                for route in self._node.routes
                if isinstance(route, Route) and route.path.startswith(business.endpoint_path)
            ]
        )
        host = ProbeServer(business, await self._node.phones.telephone(), tap, findings, cooperate)
        await host.run()
        return self._result(1, findings, host.card)

    async def answerer(
        self,
        target: str,
        *,
        level: int = 2,
        card: str | None = None,
        service: str | None = None,
        cooperate: Cooperate = no_cooperation,
        at_once: int = 1,
        on_leftover: Callable[[str], object] = lambda _: None,
    ) -> TestRun:
        """Test level 2 or 3. `on_leftover` hears of each booking that stays, even if we stop."""
        if not _is_target(target):
            raise UsageError(f"Level {level} needs a number or a sip: address to call.")
        findings, found, number = Findings(level), None, self._number(target)
        with findings.scenario("card-served"):
            found = await self._judge_card(findings, number, card)
        if found is None:
            return self._result(level, findings, None)
        if not found.card.numbers:
            raise UsageError(f"The card at {found.url} lists no number, so it is no answerer's.")
        dialler = Dialler(
            self.platform,
            await self._node.phones.telephone(),
            number or target,
            number or found.card.numbers[0],
            found,
            self._principal,
            _service(found, service),
            findings,
            asyncio.Semaphore(at_once),
        )
        try:
            await _run(dialler, level, cooperate)
        finally:
            for reference in sorted(dialler.bookings):
                on_leftover(reference)
        return self._result(level, findings, found, tuple(sorted(dialler.bookings)))

    def _number(self, target: str) -> str | None:
        if not target or is_sip_address(target):
            return None
        return parse_number(target, self._node.config.region)

    async def _judge_card(
        self, findings: Findings, number: str | None, card: str | None
    ) -> SignedCard:
        platform = self.platform
        url = await platform.finder.locate(card) if card else None
        for registry in platform.discovery.registries:
            if number and not url and (entry := await registry.number(number)):
                url = entry.card
        if url is None:
            raise UsageError("No registry of ours lists the candidate. Give its card or domain.")
        return await judge_card(findings, platform.runtime.fetcher, platform.finder, url, number)

    def _result(
        self, level: int, findings: Findings, found: SignedCard | None, left: tuple[str, ...] = ()
    ) -> TestRun:
        identity = self.platform.identity
        statement = Statement(
            type="AtepConformance",
            tester=identity.url,
            level=level,
            card=found.url if found else None,
            party=found.card.party.id if found else None,
            issued=clock.now(),
            passed=findings.passed,
            findings=findings.all(),
        )
        return TestRun(statement, identity.keyring.key.signed(statement.to_wire()), left)


@asynccontextmanager
async def open_tester(
    config: Config, *, takes_calls: bool = False, **options: Any
) -> AsyncIterator[Tester]:
    """Open a tester, which serves the `[caller]` of these settings and no other role.

    Level 1 needs `takes_calls`, which adds the reference answerer. `options` go to `open_node`.
    """
    caller = config.caller
    if caller is None or caller.principal is None:
        raise SettingsError("The tester needs a [caller] table with a [caller.principal].")
    number = (config.phone and config.phone.number) or caller.principal.contact
    reference = {
        "name": "Conformance Tester",
        "email": caller.email,
        "numbers": [number],
        "retention_days": 1,
        "stranger_bookings": NO_QUOTA,
        "desk": {
            "timezone": "UTC",
            "hours": {"mon-sun": "06:00-22:00"},
            "services": [{"id": "visit", "name": "Test visit", "minutes": 30}],
        },
    }
    alone = structs.replace(
        config,
        business=None,
        businesses={REFERENCE: msgspec.convert(reference, BusinessTable)} if takes_calls else {},
        brain=BrainSettings(),  # the reference answerer is the same for everyone
        registry=None,
        switchboard=None,
        api=None,
        calle=None,
        vapi=None,
        retell=None,
    )
    async with open_node(alone, **options) as node:
        yield Tester(node, Principal(caller.principal.name, caller.principal.contact))


async def _run(dialler: Dialler, level: int, cooperate: Cooperate) -> None:
    # One honest call comes first, so that a number that is no answerer's rings only once.
    await handshakes.release(dialler)
    if dialler.findings.verdict("binding") != "pass":
        return
    strangers = partial(healthcare.strangers, dialler) if level == 3 else None
    scenarios: list[Scenario] = [partial(appointments.lifecycle, meanwhile=strangers), *_SCENARIOS]
    if level == 3:
        scenarios.append(healthcare.clinical)
    try:
        async with asyncio.TaskGroup() as running:
            for scenario in scenarios:
                running.create_task(scenario(dialler))
    finally:
        await appointments.clean_up(dialler)
    await handshakes.do_not_call(dialler, cooperate)  # last, as no call gets through after it


def _is_target(text: str) -> bool:
    return is_sip_address(text) or bool(re.fullmatch(r"(tel:)?\+?[0-9 ().-]+", text))


def _service(found: SignedCard, wanted: str | None) -> str:
    if wanted:
        return plan.service_id(wanted, found.card)
    if not found.card.services:
        raise UsageError("The card lists no service, so name one to book.")
    return found.card.services[0].id
