"""The demo's calls on a dashboard, with the clinic's front desk as the first call left it."""

import dataclasses
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import msgspec
from msgspec import structs

from offhook.calls.report import CallReport
from offhook.conversation.records.archive import Archive, ArchiveSearch
from offhook.protocols.canonical import canonical
from offhook.runtime.store import Store, Transaction
from offhook.server.config import Config, ServerSettings
from offhook.server.dashboard.role import Dashboard, open_dashboard
from offhook.server.dashboard.welcome import welcome
from offhook.server.http import build_app, serve_http
from offhook.server.listening import listen
from offhook.server.node import open_node
from offhook.testing.demo_parties import CLINIC, PLATFORM


@asynccontextmanager
async def open_demo_dashboard(
    clinic_state: Path, reports: Mapping[str, CallReport]
) -> AsyncIterator[Dashboard]:
    """Serve the demo's dashboard.

    It is plain HTTP on loopback, as no browser trusts the demo's certificate.
    """
    document = {
        "data": clinic_state,
        "server": {"public_url": "https://demo.example"},  # a card needs one; nothing is served
        "business": CLINIC,
        "caller": PLATFORM,
    }
    server = ServerSettings(listen="127.0.0.1:0")
    with listen(server) as listener:
        async with open_node(msgspec.convert(document, Config), beside=True) as node:
            for name, report in reports.items():
                await _keep(node.runtime.store, node.caller.platform.archive, name, report)
            await _mark_simulated(node.business.archive)
            url = server.url(listener.getsockname()[1])
            runtime = dataclasses.replace(node.runtime, public_url=url)
            dashboard = await open_dashboard(runtime, node.parties)
            app = build_app(dashboard.routes, partial(welcome, url))
            async with serve_http(app, listener, server):
                yield dashboard


async def _mark_simulated(archive: Archive) -> None:
    for _, call in await archive.find_calls(ArchiveSearch(), limit=1):
        if report := await archive.call(call):
            await archive.put_call(structs.replace(report, simulated=True, bundles=()))


async def _keep(store: Store, archive: Archive, name: str, report: CallReport) -> None:
    """With its words: nobody on these calls is real."""

    async def keep_receipts(tx: Transaction) -> None:
        for bundle in report.bundles:
            log = map(canonical, bundle["log"]) if "log" in bundle else None
            await archive.add_receipt(tx, bundle["receipt"], bundle["cards"], log)

    await store.run(keep_receipts)
    party = report.party or f"Practice {name}"
    await archive.put_call(structs.replace(report, party=party, simulated=True, bundles=()))
