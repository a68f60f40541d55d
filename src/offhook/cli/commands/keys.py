"""`offhook keys`."""

from pathlib import Path

from cyclopts import App

from offhook.cli.ui.options import ConfigFile
from offhook.cli.ui.output import console
from offhook.cli.ui.typed import read_moment
from offhook.errors import UsageError
from offhook.identity.keys import KEYS_FILE, Keyring
from offhook.runtime import clock
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, Config

app = App("keys", help="List and rotate our signing keys.")


@app.command(name="list")
def list_keys(*, config: ConfigFile = DEFAULT_FILE) -> int:
    """Print the thumbprint of each key, which others can give to `offhook verify --key`."""
    for key in _keyring(config).public_keys:
        state = f"retired, good until {key.expires:%Y-%m-%d %H:%M %Z}" if key.expires else "in use"
        console.print(f"{key.thumbprint}  {state}")
    return 0


@app.command
def rotate(*, leaked_at: str | None = None, config: ConfigFile = DEFAULT_FILE) -> int:
    """Sign with a new key from now on. Old receipts still verify, and a server needs no restart.

    Parameters
    ----------
    leaked_at
        Disown what the old key signed after this time, as in "2030-03-14 14:30Z".
    """
    since = None if leaked_at is None else read_moment(leaked_at)
    if since and (since.tzinfo is None or since > clock.now()):
        raise UsageError("--leaked-at takes a time in the past, ending in Z or an offset.")
    key = _keyring(config).rotate(since)
    console.print(f"Signing with {key.kid}. If your card is on a static site, export it again.")
    return 0


def _keyring(config: Path) -> Keyring:
    data = load(config, Config).data
    if not (data / KEYS_FILE).exists():
        raise UsageError(f"There are no keys in {data}. `offhook init` or `serve` makes the first.")
    return Keyring(data)
