"""The task benchmarks by name, and slices of them."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from pointwright.agent.planners import Planner
from pointwright.errors import PointwrightError
from pointwright.eval.tasks.own import own_suite
from pointwright.eval.tasks.records import TASK_SET, Suite
from pointwright.files import read_bytes

TASKS = "tasks"
_NAMES_LISTED = 12


def load_suite(name: str, data: Path | None, seeds: int | None, sites: Sequence[str], judge: Planner | None) -> Suite:
    if name == TASKS and data and seeds:
        raise PointwrightError("Your own tasks have no seeds, and each runs once. Leave out --seeds.")
    if name == TASKS:
        return own_suite(data) if data else booking_suite(seeds or 1)
    if name == "miniwob":
        from pointwright.eval.tasks.miniwob import miniwob_cases

        if data:
            raise PointwrightError("MiniWoB++'s pages come from its package. Leave out --data.")
        return Suite(name, miniwob_cases(seeds) if seeds else miniwob_cases())
    if data is None:
        raise PointwrightError(f"{name} needs its task files. Name them with --data.")
    return _arena_suite(name, data, _site_addresses(sites), judge)


def booking_suite(seeds: int) -> Suite:
    from pointwright.data.booking.cases import booking_cases

    note = "The booking site is in the training distribution of any model that was tuned on its demonstrations."
    return Suite(TASKS, booking_cases(seeds), {TASK_SET: "the booking site"}, [note])


def sliced(suite: Suite, only: Sequence[str], limit: int | None) -> Suite:
    """Tasks keep their order and all their seeds."""
    names = list(dict.fromkeys(case.name for case in suite.cases))
    chosen = set()
    for wanted in only:
        if not (found := [wanted] if wanted in names else [name for name in names if _matches(name, wanted)]):
            listed = ", ".join(names[:_NAMES_LISTED]) + ", ..." * (len(names) > _NAMES_LISTED)
            raise PointwrightError(f"No task matches --only {wanted}. The tasks are: {listed}")
        chosen.update(found)
    kept = set([name for name in names if name in chosen or not only][:limit])
    if len(kept) == len(names):
        return suite
    note = f"These are {len(kept):,} of {len(names):,} tasks, so the rate does not compare with one on all of them."
    return replace(suite, cases=[case for case in suite.cases if case.name in kept], notes=[note, *suite.notes])


def _matches(name: str, wanted: str) -> bool:
    ids = re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", wanted)
    if ids and re.fullmatch("[0-9]{1,9}", name):
        return int(ids[1]) <= int(name) <= int(ids[2])
    return fnmatchcase(name, wanted)


def _arena_suite(name: str, data: Path, sites: dict[str, str], judge: Planner | None) -> Suite:
    from pointwright.eval.tasks.webarena import webarena_cases

    cases, digest = webarena_cases(data, sites, judge, visual=name == "visualwebarena"), hashlib.sha256()
    for file in sorted(data.glob("[!.]*.json")) if data.is_dir() else [data]:
        digest.update(read_bytes(file))
    setup = {TASK_SET: digest.hexdigest()} | {f"{site} site": without_password(url) for site, url in sites.items()}
    return Suite(name, cases, setup | ({"judge": judge.name} if judge else {}), private=True)


def _site_addresses(given: Sequence[str]) -> dict[str, str]:
    sites = {}
    for text in given:
        name, _, url = text.partition("=")
        if not (url and re.fullmatch(r"\w+", name)):
            raise PointwrightError("A site is given as NAME=URL, such as --site SHOPPING=http://localhost:7770.")
        sites[name.upper()] = url
    return sites


def without_password(url: str) -> str:
    """An address as it can be stored with a result. A query can hold a key too."""
    return re.sub(r"[^/]*@", "", url.strip().partition("?")[0]).rstrip("/")
