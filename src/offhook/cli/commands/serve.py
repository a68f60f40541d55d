"""`offhook serve`."""

import asyncio
import gc
import logging
import signal
import sys
from contextlib import suppress

from offhook.cli.ui.display import download_bar
from offhook.cli.ui.logs import log_to_stderr
from offhook.cli.ui.options import ConfigFile
from offhook.cli.ui.output import errors, plain
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, Config
from offhook.server.extras import naming_every_extra
from offhook.server.node import Node, open_node

log = logging.getLogger(__name__)

MACOS_OPEN_FILES = 10_240


async def serve(*, config: ConfigFile = DEFAULT_FILE) -> int:
    """Run each role that the settings file has a table for, until Ctrl-C or SIGTERM."""
    settings = load(config, Config)
    log_to_stderr(settings.server.log_format)
    _raise_file_limit()
    stopped = asyncio.Event()
    loop = asyncio.get_running_loop()
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(stopped.set))
    with naming_every_extra(settings), download_bar() as progress:
        async with open_node(settings, progress=progress) as node:
            gc.freeze()  # what starting up has made is here to stay
            node.runtime.jobs.watch()  # a command beside us may leave one
            serving = f"Serving {node.runtime.public_url} (listening on {node.address})"
            if settings.server.log_format == "json":
                log.info("%s", serving)
            else:
                errors.print(plain(serving))
            await stopped.wait()
            await _finish_calls(node, stopped)
    return 0


async def _finish_calls(node: Node, stopped: asyncio.Event) -> None:
    """A second SIGTERM ends the wait."""
    if calls := node.runtime.load.in_hand["call"]:
        log.info("Stopping once the calls in progress (%d) are over.", calls)
    stopped.clear()
    finishing = node.runtime.spawn(node.finish_calls())
    finishing.add_done_callback(lambda _: stopped.set())
    await stopped.wait()


def _raise_file_limit() -> None:
    """Each socket is an open file, and the usual soft limit is 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (hard, MACOS_OPEN_FILES):  # macOS refuses its own hard limit
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
                return
