"""`offhook doctor`."""

from rich.text import Text

from offhook.cli.ui.options import AsJson, ConfigFile
from offhook.cli.ui.output import console, plain, print_json
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, Config
from offhook.server.doctor.checkup import check_up

_STYLES = {"ok": "green", "failed": "bold red", "skipped": "yellow"}


async def doctor(*, as_json: AsJson = False, config: ConfigFile = DEFAULT_FILE) -> int:
    """Check the card, TLS, the clock, the desk, the carrier, keypad tones and speech.

    Exits 0 if no check failed, and 1 if one did. It rings nobody, and asks only the services that
    the settings name. Run it beside `offhook serve`.
    """
    failed = False
    async for found in check_up(load(config, Config)):
        failed = failed or found.result == "failed"
        if as_json:
            print_json(found)
            continue
        result = (f"{found.result:<8}", _STYLES[found.result])
        console.print(Text.assemble(result, (f"{found.check}: ", "bold"), plain(found.detail)))
        if found.fix:
            console.print(Text.assemble(f"{'':<8}Fix: ", plain(found.fix)))
    return int(failed)
