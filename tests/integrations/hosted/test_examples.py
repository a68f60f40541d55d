import asyncio
import shlex
import sys

import pytest

from tests.support.commands import ROOT, code_blocks
from tests.support.hosted import NUMBER, WITH_CODE, ago


@pytest.mark.peers
@pytest.mark.parametrize(
    ("vendor", "example", "ends"),
    [
        ("calle", ["calle_call.py", NUMBER], "Not booked (refused)\n"),
        ("vapi", ["vapi_audit.py"], f"empty refused {NUMBER}\n"),
        ("retell", ["retell_check.py", "coded"], "agent_asserted\n"),
    ],
)
async def test_each_example_runs(settings_file, stand_in, example, ends):
    stand_in.add("empty")
    stand_in.add("coded", WITH_CODE)
    stand_in.instant = True
    process = await asyncio.create_subprocess_exec(
        sys.executable, ROOT / "examples" / example[0], *example[1:], stdout=asyncio.subprocess.PIPE
    )
    printed, _ = await process.communicate()
    assert process.returncode == 0
    assert printed.decode().endswith(ends) and "coded" not in printed.decode()


@pytest.mark.peers
@pytest.mark.parametrize("vendor", ["calle", "vapi", "retell"])
async def test_the_commands_in_the_docs_run(command, settings_file, stand_in, vendor):
    stand_in.add("CALL_ID", WITH_CODE)
    stand_in.instant, stand_in.script = True, lambda task: WITH_CODE
    if vendor == "vapi":
        stand_in.add_assistant("ASSISTANT_ID")
    stand_in.engines = {"AGENT_ID": {"type": "retell-llm", "llm_id": "llm_1"}}
    script = "".join(code_blocks("hosted.md", "sh")).replace("\\\n", "")
    lines = [shlex.split(line, comments=True) for line in script.splitlines()]
    ours = [line[1:] for line in lines if line[:2] == ["offhook", vendor]]
    assert len(ours) >= 3
    for line in ours:
        if "--since" in line:
            line[line.index("--since") + 1] = f"{ago(days=2):%Y-%m-%d}"
        asks = "call" in line or "setup" in line
        ran = await command(*line, *["--yes"] * asks)
        assert ran.code == 0, (line, ran.err)
