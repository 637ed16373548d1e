"""Messages and progress bars. All go to stderr, so that stdout holds the result alone."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LOG_LINES = 30
_silent = threading.Event()
_hushed = ContextVar("hushed", default=False)


class Advance(Protocol):
    def __call__(self, steps: int = 1, note: str = "") -> None: ...


def say(message: str) -> None:
    if not _silent.is_set() and not _hushed.get():
        print(message, file=sys.stderr, flush=True)


def fall_silent() -> None:
    """For all but one of several processes that would say the same."""
    _silent.set()


@contextmanager
def hushed() -> Iterator[None]:
    """This thread says nothing meanwhile. For one of many runs behind a single progress bar."""
    before = _hushed.set(True)
    try:
        yield
    finally:
        _hushed.reset(before)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


@contextmanager
def progress(title: str, total: int, done_before: int = 0) -> Iterator[Advance]:
    """A bar on a terminal; in a log file, a line now and then."""
    console = Console(stderr=True)
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[note]}", markup=False),
        console=console,
        disable=_silent.is_set() or not console.is_terminal,
        refresh_per_second=2,
        redirect_stdout=False,
    )
    task = bar.add_task(title, total=total, completed=done_before, note="")
    started = logged = time.monotonic()

    def advance(steps: int = 1, note: str = "") -> None:
        nonlocal logged
        bar.update(task, advance=steps, note=note)
        done, now = int(bar.tasks[0].completed), time.monotonic()
        if bar.disable and (done >= total or now - logged > _SECONDS_BETWEEN_LOG_LINES):
            logged = now
            left = (now - started) * (total - done) / max(1, done - done_before)
            ahead = f", about {duration(left)} left" if done_before < done < total else ""
            say(f"{title}: {done}/{total} after {duration(now - started)}{ahead}  {note}".rstrip())

    with bar:
        yield advance
