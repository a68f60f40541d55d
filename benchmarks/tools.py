"""The tools of `offhook mcp` with 10,000 receipts kept, against 1,000.

The official client is in the same process, so its CPU is counted too.
"""

import json
import time

from mcp import Client

from benchmarks.harness import Result
from benchmarks.parties import Parties, running_parties
from benchmarks.report import ROOT
from offhook.integrations.mcp import open_server
from offhook.protocols.atep.receipt import receipt_id
from offhook.protocols.atep.values import new_id
from offhook.protocols.canonical import Json
from offhook.runtime.store import Transaction

FEW, MANY = 1000, 10_000
USES = 200
ONE_CALL = ROOT / "examples" / "calls" / "vapi.json"


async def measure() -> Result:
    async with (
        running_parties() as parties,
        open_server(parties.caller) as server,
        Client(server) as client,
    ):
        bundle = (await parties.book()).bundle
        await _keep_copies(parties, bundle, FEW)
        peer = await _milliseconds(client, "list_receipts")
        await _keep_copies(parties, bundle, MANY - FEW)
        ours = await _milliseconds(client, "list_receipts")
        details = {
            "ms of CPU for `read_receipt`": await _milliseconds(
                client, "read_receipt", receipt=receipt_id(bundle["receipt"])
            ),
            "ms of CPU for `judge_transcript`, on a call read before": await _milliseconds(
                client, "judge_transcript", call=json.loads(ONE_CALL.read_bytes())
            ),
        }
    return Result("tools", ours, peer, "ms of CPU for `list_receipts`", peer / ours, details)


async def _keep_copies(parties: Parties, bundle: Json, count: int) -> None:
    platform = parties.caller.platform

    async def keep(tx: Transaction) -> None:
        for _ in range(count):
            copy = {**bundle["receipt"], "session": new_id("s")}
            await platform.archive.add_receipt(tx, copy, bundle["cards"])

    await platform.runtime.store.run(keep)


async def _milliseconds(client: Client, tool: str, **arguments: object) -> float:
    await client.call_tool(tool, arguments)
    began = time.process_time()
    for _ in range(USES):
        if (answer := await client.call_tool(tool, arguments)).is_error:
            raise RuntimeError(f"{tool} failed: {answer.content}")
    return 1000 * (time.process_time() - began) / USES
