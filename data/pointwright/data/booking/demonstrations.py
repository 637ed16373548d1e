"""Records scripted solutions through the real agent loop, with mistakes and their recoveries."""

import multiprocessing
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from random import Random
from typing import Any
from urllib.parse import urlencode

from pointwright.agent import Agent, Browser
from pointwright.agent.observation import Observation
from pointwright.agent.traces.store import Traces
from pointwright.agent.vision import can_read_text
from pointwright.data.booking import errands, goals
from pointwright.data.booking.cases import MOST_SEEDS, SETTINGS
from pointwright.data.booking.scripts import Move, Script
from pointwright.data.booking.server import Site
from pointwright.data.booking.slips import slip
from pointwright.data.booking.solver import Solver
from pointwright.data.booking.world import DESTINATIONS, World, any_day
from pointwright.data.episodes import LAYOUT, Episodes, Example, examples_of, write_episode_shard
from pointwright.data.settings import DemonstrationSettings
from pointwright.dataset import check_same_origin, shard_path
from pointwright.hardware import usable_cores
from pointwright.progress import hushed, progress, say

_EPISODES_A_SHARD = 25
_MOST_WORKERS = 12
# Weighing a price is one step in fifteen, and the hardest. All but whole runs end once a flight is chosen.
_COURSES = {"whole": 56, "from the search": 18, "from the results": 22, "from wrong results": 4}


def demonstrate(folder: Path, episodes: int, settings: DemonstrationSettings, split: str) -> Episodes:
    """`split` seeds them. Shards that an interrupted call with the same settings left behind are kept."""
    chosen = settings.model_dump(mode="json", include=set(DemonstrationSettings.model_fields))
    origin = {"episodes": episodes, "split": split, "ocr": can_read_text(), **chosen}
    check_same_origin(folder, origin, LAYOUT)
    starts = range(0, episodes, _EPISODES_A_SHARD)
    shards = {
        shard_path(folder, number, len(starts), "steps"): range(episodes)[start : start + _EPISODES_A_SHARD]
        for number, start in enumerate(starts)
    }
    if missing := {path: numbers for path, numbers in shards.items() if not path.exists()}:
        if not can_read_text():
            say("Without the ocr extra, demonstrations read the chart from its picture alone.")
        # One more than the cores, since a run also waits: for a payment, or for a frame to be drawn.
        workers = min(usable_cores() + 1, _MOST_WORKERS, len(missing))
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
        try:
            with progress("Recording demonstrations", sum(map(len, missing.values()))) as advance:
                jobs = [pool.submit(_record_shard, *shard, chosen, origin) for shard in missing.items()]
                for job in as_completed(jobs):
                    advance(job.result())
        finally:
            pool.shutdown(cancel_futures=True)
    return Episodes(folder)


def _record_shard(path: Path, numbers: range, settings: dict[str, Any], origin: dict[str, Any]) -> int:
    with tempfile.TemporaryDirectory() as scratch, Site(World(0)) as site, Browser.open(site.url) as browser, hushed():
        studio = _Studio(site, browser, Path(scratch), DemonstrationSettings(**settings))
        examples = [each for number in numbers for each in studio.record(f"{origin['split']}-{number}")]
    if lost := len(numbers) - len({each.episode for each in examples}):
        say(f"{lost} of {len(numbers)} demonstrations did not reach their goal, and are left out of {path.name}.")
    write_episode_shard(path, examples, origin)
    return len(numbers)


class _Studio:
    def __init__(self, site: Site, browser: Browser, scratch: Path, settings: DemonstrationSettings) -> None:
        self._site, self._browser, self._settings = site, browser, settings
        self._traces, self._empty = scratch / "traces.db", scratch / "empty.md"
        self._empty.touch()

    def record(self, name: str) -> Iterator[Example]:
        """Nothing, unless the site's records show that the goal was met."""
        rng, browser = Random(name), self._browser
        seed = rng.randrange(MOST_SEEDS, 2**31)
        course = _draw(_COURSES, rng)
        drill = course != "whole"
        task = errands.draw_task(seed, rng, partial(errands.booking, with_limit=True) if drill else None)
        world, judge = task.goal.set_up(seed)
        self._site.start_over(world)
        browser.act({"action": "navigate", "url": self._site.url + _start(course, task.goal, world, rng)})
        director = _Director(rng, self._settings.mistakes)
        agent = Agent(
            Solver(Script(task.goal, world), browser, director.swap), traces=self._traces, **SETTINGS,
            notes=self._empty, instructions=self._empty, **self._draw_settings(task.goal, rng),
        )  # fmt: skip

        def has_chosen() -> bool:
            return drill and browser.last_seen is not None and browser.last_seen.title == "Seats"

        result = agent.run(browser, task.words_in(world, self._site.url), until=has_chosen)
        if has_chosen() or judge(result).passed:
            with Traces(self._traces) as traces:
                decided = [step.number for step in traces.steps(result.run) if step.action]
                skip = {number for number, shown in zip(decided, director.to_imitate, strict=True) if not shown}
                examples = examples_of(traces, result.run, source="booking", group=type(task.goal).__name__, skip=skip)
                yield from (each._replace(episode=name) for each in examples)

    def _draw_settings(self, goal: goals.Goal, rng: Random) -> dict[str, Any]:
        mode = _draw(self._settings.modes, rng)
        needs_eyes = isinstance(goal, goals.SetAlert) and mode == "tree"
        return {"mode": "hybrid" if needs_eyes else mode, "memory": _draw(self._settings.memories, rng)}


class _Director:
    """Slips mistakes in, never two in a row, and notes which moves a model should learn."""

    def __init__(self, rng: Random, mistakes: float) -> None:
        self.to_imitate: list[bool] = []
        self._rng, self._mistakes, self._slipped = rng, mistakes, False

    def swap(self, move: Move, seen: Observation) -> Move:
        rng, recovers = self._rng, self._slipped
        mistake = slip(move, seen, rng) if not recovers and rng.random() < self._mistakes else None
        self._slipped = mistake is not None
        self.to_imitate.append(not mistake and (recovers or rng.random() < move.share))
        return mistake or move


def _draw[Choice](weights: Mapping[Choice, float], rng: Random) -> Choice:
    return rng.choices(list(weights), list(weights.values()))[0]


def _start(course: str, goal: goals.Goal, world: World, rng: Random) -> str:
    if course in ("whole", "from the search") or not isinstance(goal, goals.Book):
        return "/"
    search = {"from": world.home, "to": goal.city, "date": goal.day}
    if course == "from wrong results":
        search |= rng.choice([{"to": rng.choice(DESTINATIONS)}, *[{"date": any_day(rng)}] * 2])
    return f"/flights?{urlencode(search)}"
