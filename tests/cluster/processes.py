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
from contextlib import suppress
from datetime import timedelta

import nacl.bindings
import psutil

from offhook import Book, Cancel, Principal, Reschedule, cli
from offhook.caller.backoff import MustWait
from offhook.calls.events import Exchanged
from offhook.cli.ui.logs import log_to_stderr
from offhook.runtime import clock, load
from offhook.server.node import open_node
from tests.support.parties import CALLER_NUMBER, yes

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
    """Book, move and cancel for ever, for two people at a time. Counts each reply."""

    def count(event):
        progress.value += isinstance(event, Exchanged) and event.speaker == "them"

    def story(chance):
        first, second = (clock.now().date() + timedelta(chance.randrange(3, 60)) for _ in range(2))
        changes = [Reschedule(earliest=second), Cancel()]
        return Book("check-up", earliest=first), *(c for c in changes if chance.random() < 0.7)

    async def stories(caller, chance):
        options = {"card": card, "approver": yes, "on_event": count}
        while True:
            person = Principal(f"Person {chance.getrandbits(40):x}", CALLER_NUMBER)
            with suppress(MustWait):
                await caller.call(target, *story(chance), principal=person, **options)
            await asyncio.sleep(0.05)

    async def main():
        seeds.value += 1
        async with open_node(config) as node:
            chances = [random.Random(f"{seeds.value} {n}") for n in range(2)]
            await asyncio.gather(*(stories(node.caller, chance) for chance in chances))

    log_to_stderr()
    asyncio.run(main())
