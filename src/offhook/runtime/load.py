"""What a node has in hand, and whether it should take on more.

New work is refused at the door, so that work already admitted stays on time. The measure of load
is how long an empty transaction takes: it queues for the event loop and the store as work does.
"""

import asyncio
import logging
import math
from collections import Counter, deque
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, suppress

from offhook.calls.report import CallReport
from offhook.errors import StoreError
from offhook.runtime import logs
from offhook.runtime.limits import Rate
from offhook.runtime.store import Store, Transaction
from offhook.runtime.tasks import Tasks

log = logging.getLogger(__name__)

SLOW_SECONDS = 0.12  # a reply takes several transactions, and is due within two seconds
LOCK_QUEUE_SECONDS = 0.1  # less, as each work in such a queue also waits for all before it
PROBE_EVERY_SECONDS = 0.05
STALE_SECONDS = 1
MAX_UNMEASURED = 32  # admissions while one probe is under way; fewer calls as probes slow down
TRICKLE = Rate(10, 20)  # so few are not the cause of any slowness, and are never refused
RETRY_SECONDS = 2
QUIET_SECONDS = 1  # longer than the gap between a session's messages
POLL_SECONDS = 0.05


class Load:
    def __init__(self, store: Store, tasks: Tasks) -> None:
        self._store, self._tasks = store, tasks
        self._now = asyncio.get_running_loop().time
        self._admitted = deque([-math.inf] * TRICKLE.count, TRICKLE.count)  # when the latest were
        self._began = self._ended = self._last_active = -math.inf
        self._probing = False
        self._unmeasured = 0
        self._delays = (0.0, 0.0)
        self.in_hand: Counter[str] = Counter()
        self.ended: Counter[tuple[str, str]] = Counter()  # calls, by direction and label
        self.refused = 0
        self.draining = False

    def admits_call(self) -> bool:
        return not self.draining and self.admits(is_call=True)

    def admits(self, *, is_call: bool = False) -> bool:
        """Whether to begin something new. One slow probe is a hiccup; two running are a queue."""
        now = self._now()
        if not self._probing and now - self._began >= PROBE_EVERY_SECONDS:
            if now - self._ended > STALE_SECONDS:
                self._delays = (0.0, 0.0)
            self._probing, self._began = True, now
            self._tasks.spawn(self._probe())
        before, last = self._delays
        under_way = now - self._began if self._probing else 0.0
        delay = min(last, max(before, under_way))
        queueing = delay > SLOW_SECONDS or self._store.lock_queue_seconds() > LOCK_QUEUE_SECONDS
        in_trickle = now - self._admitted[0] >= TRICKLE.seconds
        # Calls are turned away first, so that those that got through can open their sessions.
        room = min(MAX_UNMEASURED, SLOW_SECONDS / delay) if is_call and delay else MAX_UNMEASURED
        if not in_trickle and (queueing or self._unmeasured >= room):
            self.refused += 1
            return False
        self._unmeasured += self._probing
        self._admitted.append(now)
        return True

    def lag(self) -> float:
        """About how long anything now waits its turn: to be read, and again to be answered."""
        now = self._now()
        if self._probing:
            return max(self._delays[1], now - self._began)
        return self._delays[1] if now - self._ended < STALE_SECONDS else 0.0

    @contextmanager
    def attending(self, kind: str) -> Iterator[None]:
        """Marks work that a draining node lets finish."""
        self.in_hand[kind] += 1
        try:
            yield
        finally:
            self.in_hand[kind] -= 1
            self._last_active = self._now()

    async def carry(self, call_id: str, call: Awaitable[CallReport]) -> CallReport:
        """See one call through, with its id on every line that it logs."""
        with self.attending("call"), logs.about(call=call_id):
            try:
                report = await call
            except Exception as failure:
                log.info("A call ended in %s.", type(failure).__name__)
                raise
            self.ended[report.direction, report.label] += 1
            with logs.about(session=report.session):
                log.info("An %s call ended after %.1f s.", report.direction, report.seconds_on_line)
        return report

    async def finish(self) -> None:
        """Take no more calls, and wait for what is in hand."""
        self.draining = True
        while self.in_hand.total() or self._now() - self._last_active < QUIET_SECONDS:
            await asyncio.sleep(POLL_SECONDS)

    async def _probe(self) -> None:
        with suppress(StoreError):  # which the work itself will report
            await self._store.run(_nothing)
        self._ended = self._now()
        self._delays = self._delays[1], self._ended - self._began
        self._probing, self._unmeasured = False, 0


async def _nothing(tx: Transaction) -> None:
    pass
