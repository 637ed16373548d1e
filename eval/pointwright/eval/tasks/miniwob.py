"""MiniWoB++ from its package's pages, under BrowserGym's protocol."""

import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.resources import files
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path

from pointwright.agent import Browser
from pointwright.agent.outcome import Refusal, SurfaceLost
from pointwright.agent.steps import Result
from pointwright.data.trials import Case, Trial, Unjudgeable, Verdict
from pointwright.errors import PointwrightError, require_extra

_TASKS = 125
_LEFT_OUT = {"button-delay", "chase-circle", "hover-shape", "moving-items", "simon-says"}  # They run in real time.
_VIEWPORT, _SCALE, _STEPS, _SECONDS = (332, 214), 1.5, 10, 1000
_ROUNDS = 5
_TASK_SEEDS = 34  # BrowserGym's bound is `2 ^ 32`, which Python reads as an exclusive or.
_PAGE_SEEDS = 1_000_000
_STATE = "() => window[Symbol.for('episode')]?.() ?? null"


def miniwob_cases(seeds: int = _ROUNDS) -> list[Case]:
    """A case's `seed` counts the rounds from 0, since BrowserGym can draw the same seed twice for one task."""
    pages = _task_pages()
    return [
        Case(page.stem, round_number, partial(_stage, page, seed))
        for round_number, drawn in enumerate(page_seeds(seeds))
        for page, seed in zip(pages, drawn, strict=True)
    ]


def page_seeds(rounds: int) -> list[list[int]]:
    """For each round, what each task's page is seeded with. BrowserGym draws a task's five seeds together."""
    task_seeds = _numpy_integers(42, _TASK_SEEDS)
    page_seed = [next(_numpy_integers(seed, _PAGE_SEEDS)) for seed in range(_TASK_SEEDS)]
    drawn: list[list[int]] = []
    while len(drawn) < rounds:
        block = [page_seed[next(task_seeds)] for _ in range(_TASKS * _ROUNDS)]
        drawn += [block[start::_ROUNDS] for start in range(_ROUNDS)]
    return drawn[:rounds]


def _numpy_integers(seed: int, bound: int) -> Iterator[int]:
    """What `RandomState(seed).randint(0, bound)` gives in turn. Python has the same twister, but seeds it otherwise."""
    state = accumulate(range(1, 624), lambda last, n: (1812433253 * (last ^ (last >> 30)) + n) % 2**32, initial=seed)
    twister = random.Random()
    twister.setstate((3, (*state, 624), None))
    while True:
        if (number := twister.getrandbits(32) % 2 ** (bound - 1).bit_length()) < bound:
            yield number


def _task_pages() -> list[Path]:
    require_extra("miniwob")
    package = find_spec("miniwob")  # Importing it would load Gymnasium and Selenium.
    folder = Path((package and package.origin) or "").parent / "html" / "miniwob"
    pages = sorted((page for page in folder.glob("*.html") if page.stem not in _LEFT_OUT), key=lambda page: page.stem)
    if len(pages) != _TASKS:
        raise PointwrightError(f"{folder} holds {len(pages)} tasks, not {_TASKS}. Install miniwob==1.1.0.")
    return pages


@contextmanager
def _stage(page: Path, seed: int) -> Iterator[Trial]:
    begin = files(__package__).joinpath("miniwob.js").read_text(encoding="utf-8")
    with Browser.open(page.as_uri(), viewport=_VIEWPORT, scale=_SCALE) as browser:
        try:
            goal = browser.evaluate(begin, {"seed": seed, "milliseconds": _SECONDS * 1000})
        except (Refusal, SurfaceLost) as error:
            raise Unjudgeable(f"The page did not begin an episode. {error}") from None
        settings = {
            "max_steps": _STEPS,
            "permissions": {"allow": [{"action": "write"}]},  # Or a button named Send would wait for a person.
        }
        episode = _Episode(browser)
        yield Trial(goal, browser, settings, episode.judge, episode.is_over)


class _Episode:
    """The first end that is seen stands, whatever the page does afterwards."""

    def __init__(self, browser: Browser) -> None:
        self._browser = browser
        self._verdict: Verdict | None = None

    def is_over(self) -> bool:
        with suppress(Refusal, SurfaceLost):  # The next step meets the same trouble, and reports it.
            self._look()
        return self._verdict is not None

    def judge(self, _: Result) -> Verdict:
        try:
            self._look()
        except (Refusal, SurfaceLost) as error:
            raise Unjudgeable(f"The reward cannot be read. {error}") from None
        return self._verdict or Verdict(False, "The episode had not ended.")

    def _look(self) -> None:
        if self._verdict:
            return
        match self._browser.evaluate(_STATE):
            case None:
                self._verdict = Verdict(False, "The task's page was left or reloaded.")
            case {"done": True, "reward": int() | float() as reward} if reward > 0:
                self._verdict = Verdict(True)
            case {"done": True, "reward": reward, "reason": reason}:
                self._verdict = Verdict(False, f"The page gave a reward of {reward}{f' ({reason})' * bool(reason)}.")
