"""Real Offhook processes, forked from a server that has done the imports so that they start fast.

Their wall clock is the system's plus a shared offset, which a test can move.
"""

import asyncio
import multiprocessing
import os
import random
import re
import sys
import time

import nacl.bindings
import psutil

from offhook import cli
from offhook.calls.events import Exchanged
from offhook.cli.ui.logs import log_to_stderr
from offhook.runtime import clock, load
from offhook.server.node import open_node
from tests.cluster.users import Users, journal_of

SIGNATURE_SECONDS = 0.02
PATIENT_SECONDS = 6

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        *("pytest", "uvloop", "offhook.cli.commands.serve", "offhook.runtime.store.postgres"),
        *("offhook.runtime.bus.nats_limits", "offhook.server.metrics", __name__),
    ]
)


class Process:
    def __init__(self, config, offset, main, *arguments):
        self.config, self.log_file = config, config.with_suffix(".log")
        self._arguments = (self.log_file, offset, main, config, *arguments)
        self._process = None

    def start(self):
        process = FORKS.Process(target=_child, args=self._arguments, daemon=True)
        process.start()
        self._process, self.system = process, psutil.Process(process.pid)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.join()

    @property
    def exit_code(self):
        return self._process.exitcode

    @property
    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    @property
    def surprises(self):
        """Errors that are not our own: a traceback in the log ends in their bare names."""
        return re.findall(r"^\w+$", self.log, re.MULTILINE)


def _child(log_file, offset, main, *arguments):
    log = os.open(log_file, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for descriptor in (1, 2):
        os.dup2(log, descriptor)
    clock.source = lambda: time.time() + offset.value
    sys.exit(main(*arguments))


def serve(config):
    return cli.run(["serve", "--config", str(config)])


def serve_patiently(config):
    """While draining, it waits longer for a session's next message, as a busy test is slow."""
    load.QUIET_SECONDS = PATIENT_SECONDS
    return serve(config)


def serve_slowly(config):
    """Each signature holds up the event loop, so that one test process can overload the node."""
    sign = nacl.bindings.crypto_sign

    def slowly(*arguments):
        time.sleep(SIGNATURE_SECONDS)
        return sign(*arguments)

    nacl.bindings.crypto_sign = slowly
    return serve(config)


def keep_calling(config, target, card, seeds, progress):
    """Book, move and cancel for ever, for two people at a time. Counts each reply.

    Half of those whom a kill left with no answer ask again at once. The rest wait for `ask_again`.
    """

    def count(event):
        progress.value += isinstance(event, Exchanged) and event.speaker == "them"

    async def stories(users, chance):
        while True:
            await users.ask(f"Person {chance.getrandbits(40):x}")
            await asyncio.sleep(0.05)

    async def main():
        seeds.value += 1
        async with open_node(config) as node:
            users = Users(node.caller, journal_of(config), target, card=card, on_event=count)
            impatient = [name for name in users.unanswered() if int(name[-1], 16) % 2]
            chances = [random.Random(f"{seeds.value} {n}") for n in range(2)]
            await asyncio.gather(*map(users.ask, impatient), *(stories(users, c) for c in chances))

    log_to_stderr()
    asyncio.run(main())


def ask_again(config, target, card):
    """Everyone who has still had no answer asks again."""

    async def main():
        async with open_node(config) as node:
            users = Users(node.caller, journal_of(config), target, card=card)
            for name in users.unanswered():
                await users.ask(name)

    log_to_stderr()
    asyncio.run(main())
