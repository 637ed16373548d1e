"""The figures of a task evaluation, and the difference between two."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any, Self

from pydantic import BaseModel

from pointwright.eval.tasks.records import Attempt, Suite, Variant
from pointwright.eval.tasks.store import Player, Source
from pointwright.models import Identity
from pointwright.scoring import Paired, Score, wilson


class Cost(BaseModel):
    """The means of a run."""

    steps: float
    tokens: float
    seconds: float

    @classmethod
    def of(cls, attempts: Sequence[Attempt]) -> Self | None:
        runs = [each.run for each in attempts if each.run]
        return cls(**{name: fmean(getattr(run, name) for run in runs) for name in cls.model_fields}) if runs else None


class Group(Score):
    cost: Cost | None


class TaskResult(BaseModel):
    benchmark: str
    n: int  # The runs that were judged. With none, there is no rate.
    correct: int
    accuracy: float | None
    interval: tuple[float, float] | None  # For these tasks on other seeds: each run counts once.
    interval_over_tasks: tuple[float, float] | None  # For other tasks like them: each task counts once.
    unjudged: int
    groups: dict[str, Group]  # By task.
    seeds: dict[int, Score]
    cost: Cost | None
    causes: dict[str, int]  # The failures, by the status that their runs ended with.
    agent: Variant
    model: Identity | None
    planner: Player | None
    setup: dict[str, str]
    notes: list[str]
    cases: list[Attempt]


def score(suite: Suite, variant: Variant, source: Source, attempts: Sequence[Attempt]) -> TaskResult:
    judged = [each for each in attempts if each.is_judged]
    n, correct, unjudged = len(judged), sum(each.passed for each in judged), len(attempts) - len(judged)
    tasks, notes = _grouped(judged, lambda each: each.task), list(suite.notes)
    if not (source.grounder or source.planner):
        notes.insert(0, "Scripted solutions ran in a model's place. This checks the harness, and is no model's result.")
    if unjudged:
        notes.append(
            f"{unjudged:,} of {len(attempts):,} runs could not be judged, and are left out of the rate. As failures "
            f"they would make it {correct / len(attempts):.1%}. Naming this folder as --out tries them again."
        )
    if variant.max_steps:
        notes.append(f"A limit of {variant.max_steps:,} steps replaced the tasks' own.")
    return TaskResult(
        benchmark=suite.name,
        n=n,
        correct=correct,
        accuracy=correct / n if n else None,
        interval=wilson(correct, n) if n else None,
        interval_over_tasks=wilson(correct / n * len(tasks), len(tasks)) if n else None,
        unjudged=unjudged,
        groups={task: Group.of(_outcomes(own), cost=Cost.of(own)) for task, own in tasks.items()},
        seeds={seed: Score.of(_outcomes(own)) for seed, own in _grouped(judged, lambda each: each.seed).items()},
        cost=Cost.of(judged),
        causes=dict(Counter(each.run.status for each in judged if each.run and not each.passed).most_common()),
        agent=variant,
        model=source.grounder.identity if source.grounder else None,
        planner=source.planner,
        setup=source.setup,
        notes=notes,
        cases=list(attempts),
    )


class TaskChanges(Paired):
    fixed_cases: list[tuple[str, int]]  # Tasks and seeds.
    broken_cases: list[tuple[str, int]]


def changes(a: TaskResult, b: TaskResult) -> TaskChanges | None:
    """Over the cases that both have judged, if there are any."""
    before, after = ({(each.task, each.seed): each.passed for each in side.cases if each.is_judged} for side in (a, b))
    if not (shared := [key for key in before if key in after]):
        return None
    return TaskChanges.of(
        [before[key] for key in shared],
        [after[key] for key in shared],
        fixed_cases=[key for key in shared if after[key] > before[key]],
        broken_cases=[key for key in shared if after[key] < before[key]],
    )


def summary_of(results: Sequence[TaskResult]) -> dict[str, Any]:
    """As JSON: the first result, and under `others` the rest, each with its difference from the first."""
    first, *rest = results
    others = {}
    for result in rest:
        paired = changes(first, result)
        others[result.agent.label] = result.model_dump(mode="json") | {"paired": paired and paired.model_dump()}
    return first.model_dump(mode="json") | ({"others": others} if others else {})


def _outcomes(attempts: Sequence[Attempt]) -> list[bool]:
    return [each.passed for each in attempts]


def _grouped[Key](attempts: Sequence[Attempt], key: Callable[[Attempt], Key]) -> dict[Key, list[Attempt]]:
    groups = defaultdict(list)
    for each in attempts:
        groups[key(each)].append(each)
    return groups
