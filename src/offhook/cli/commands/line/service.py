"""Installs `offhook line answer` as a systemd or launchd service, with no keys in its unit."""

import os
import plistlib
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from offhook.errors import UsageError
from offhook.protocols.switchboard import is_private
from offhook.runtime.files import write_private

RESTART_SECONDS = 30  # the answerer reconnects by itself, so an exit is no passing fault

_UNIT = """\
[Unit]
Description=Offhook answerer

[Service]
ExecStart={command}
Restart=always
RestartSec={seconds}
NoNewPrivileges=true

[Install]
WantedBy=default.target
"""


def install_service(line_path: Path, address: str) -> Path:
    """Write the service's file, start it, and return the file."""
    name = f"offhook-line-{address[:12] if is_private(address) else address}"
    command = [sys.executable, "-m", "offhook", "line", "answer", "--as-installed"]
    command += ["--line", str(line_path.expanduser().absolute())]
    if sys.platform == "win32":
        raise UsageError("--install needs systemd or launchd.")
    return (_launchd if sys.platform == "darwin" else _systemd)(name, command)


def _systemd(name: str, command: list[str]) -> Path:
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    file = home / "systemd" / "user" / f"{name}.service"
    # Even inside quotes, systemd expands `%` and `$`.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%", "$": "$$"})
    quoted = " ".join(f'"{word.translate(escapes)}"' for word in command)
    write_private(file, _UNIT.format(command=quoted, seconds=RESTART_SECONDS).encode())
    for action in (["daemon-reload"], ["enable", file.name], ["restart", file.name]):
        _run(file, "systemctl", "--user", *action)
    return file


def _launchd(name: str, command: list[str]) -> Path:
    library = Path.home() / "Library"
    file = library / "LaunchAgents" / f"{name}.plist"
    agent = {
        "Label": name,
        "ProgramArguments": command,
        "KeepAlive": True,
        "ThrottleInterval": RESTART_SECONDS,
        "StandardErrorPath": str(library / "Logs" / f"{name}.log"),
    }
    write_private(file, plistlib.dumps(agent))
    domain = f"gui/{os.getuid()}"
    with suppress(UsageError):  # it fails unless an earlier install is running
        _run(file, "launchctl", "bootout", domain, str(file))
    _run(file, "launchctl", "bootstrap", domain, str(file))
    return file


def _run(file: Path, *command: str) -> None:
    try:
        subprocess.run(command, check=True, capture_output=True, text=True)
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        said = getattr(error, "stderr", f"{command[0]} is not installed.")
        raise UsageError(f"Wrote {file}, but `{' '.join(command)}` failed: {said}") from None
