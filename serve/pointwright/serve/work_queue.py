"""The bounded line in front of the engine. Whoever hangs up leaves it, waiting or running."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

from pointwright.errors import Cancelled
from pointwright.http_guards import Receive
from pointwright.serve.intake import busy
from pointwright.serve.limits import Limits
from pointwright.serve.metrics import Metrics

_LONGEST_ADVICE = 60  # Seconds. OpenAI's client disregards a Retry-After that is much longer.


@dataclass(eq=False)
class _Ticket:
    pixels: int
    called: asyncio.Future[None]


class WorkQueue:
    """First come, first served. Only the event loop touches it, so it needs no lock."""

    def __init__(self, limits: Limits, metrics: Metrics) -> None:
        self._limits, self._metrics = limits, metrics
        self._waiting: deque[_Ticket] = deque()
        self._running: set[_Ticket] = set()
        self._threads = ThreadPoolExecutor(limits.running, "engine")
        self._usual_seconds = 1.0
        metrics.waiting.set_function(self._waiting.__len__)
        metrics.running.set_function(self._running.__len__)

    async def run[Result](self, work: Callable[[Event], Result], pixels: int, receive: Receive) -> Result:
        """`work` decodes up to `pixels` at a time, and gets an event that is set when its client is gone."""
        loop, gone = asyncio.get_running_loop(), Event()
        ticket, hang_up = _Ticket(pixels, loop.create_future()), loop.create_task(_watch(receive, gone))
        self._waiting.append(ticket)
        try:
            self._advance()
            if len(self._waiting) > self._limits.waiting:
                raise busy(min(_LONGEST_ADVICE, math.ceil(self._usual_seconds)))
            with self._metrics.queue_seconds.time():
                if not ticket.called.done():
                    await asyncio.wait([ticket.called, hang_up], return_when=asyncio.FIRST_COMPLETED)
            if gone.is_set():
                raise Cancelled
            started = time.monotonic()
            result = await loop.run_in_executor(self._threads, work, gone)
            self._usual_seconds += (time.monotonic() - started - self._usual_seconds) / 4
            return result
        finally:
            hang_up.cancel()
            (self._running if ticket.called.done() else self._waiting).remove(ticket)
            self._advance()

    def _advance(self) -> None:
        while self._waiting and len(self._running) < self._limits.running:
            decoded = sum(ticket.pixels for ticket in self._running)
            if decoded and decoded + self._waiting[0].pixels > self._limits.running_pixels:
                return
            ticket = self._waiting.popleft()
            self._running.add(ticket)
            ticket.called.set_result(None)


async def _watch(receive: Receive, gone: Event) -> None:
    try:
        while (await receive())["type"] != "http.disconnect":
            pass
    finally:
        gone.set()
