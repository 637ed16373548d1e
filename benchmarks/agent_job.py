"""What the agent benchmark asks of a side, and the one loop that times them all. Every environment can import it."""

import json
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, Self

WIDTH, HEIGHT = 1280, 720
WARM_UP = 2
ROLES = ("button", "link", "checkbox", "textbox", "combobox")  # Those of the pages' controls.
_FEWEST_STEPS = 3
_THINKING_SECONDS = 0.15  # Not timed. Between real steps a model thinks, and the last click's fades come to rest.


@dataclass(frozen=True)
class Job:
    variant: str  # Empty at a side's defaults.
    chromium: str
    urls: dict[str, str]  # By page.
    targets: dict[str, list[str]]  # How the name of each step's button ends, which no click changes. Warm-up included.
    enough_seconds: float  # A slow side stops early on a page, so that a whole run takes minutes.
    out: str

    @classmethod
    def given(cls) -> Self:
        return cls(**json.loads(Path(sys.argv[-1]).read_text()))

    @property
    def outcome(self) -> Path:
        return Path(self.out) / "outcome.json"

    def screenshot(self, page: str, step: int) -> Path:
        return Path(self.out) / f"{page}-{step}.image"


class Seen(NamedTuple):
    controls: list[tuple[str, str]]  # The name and the ref of each.
    text: str
    screenshot: bytes


class Harness(Protocol):
    def step(self, ref: str) -> str | None:
        """Only this is timed. It keeps the observation in whatever form it came, and returns the click's error."""

    def seen(self) -> Seen:
        """The last observation. It must not ask the browser again."""


def run(job: Job, opened: Callable[[str], AbstractContextManager[Harness]], versions: Mapping[str, str]) -> None:
    pages = {}
    for page, url in job.urls.items():
        with opened(url) as harness:
            pages[page] = _take_steps(job, page, harness)
    job.outcome.write_text(json.dumps({"versions": dict(versions), "pages": pages}))


def _take_steps(job: Job, page: str, harness: Harness) -> list[dict[str, object]]:
    steps: list[dict[str, object]] = []
    seen, spent = harness.seen(), 0.0
    for number, target in enumerate(job.targets[page]):
        if number >= WARM_UP + _FEWEST_STEPS and spent > job.enough_seconds:
            break
        refs = [ref for name, ref in seen.controls if name.endswith(target)]
        if len(refs) != 1:
            sys.exit(f"Page {page} has {len(refs)} refs for {target!r} in step {number}.")
        time.sleep(_THINKING_SECONDS)
        started = time.perf_counter()
        error = harness.step(refs[0])
        seconds = time.perf_counter() - started
        seen, spent = harness.seen(), spent + (seconds if number >= WARM_UP else 0)
        job.screenshot(page, number).write_bytes(seen.screenshot)
        names = [name for name, _ in seen.controls]
        steps.append({"seconds": seconds, "error": error, "names": names, "text": seen.text})
    return steps
