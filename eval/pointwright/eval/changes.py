"""What changed between two sets of answers to the same items."""

from pydantic import BaseModel

from pointwright.data.benchmarks import Benchmark
from pointwright.errors import PointwrightError
from pointwright.eval.predictions import Predictions
from pointwright.eval.results import by_group, outcomes_of
from pointwright.eval.summary import in_leaderboard_order
from pointwright.examples import Answer
from pointwright.scoring import Paired


class ChangedItem(BaseModel):
    id: str
    instruction: str
    a: Answer
    b: Answer


class Changes(Paired):
    benchmark: str
    unanswered: int  # By both, and left out of `n`.
    groups: dict[str, Paired]
    fixed_items: list[ChangedItem]
    broken_items: list[ChangedItem]


def changes(benchmark: Benchmark, a: Predictions, b: Predictions) -> Changes:
    if lone := [item.id for item in benchmark.items if a.answered(item.id) != b.answered(item.id)]:
        raise PointwrightError(
            f"A and B answer different items: only one of them has {len(lone):,}, first {lone[0]!r}. "
            "Finish both evaluations, then compare them."
        )
    items = [item for item in benchmark.items if a.answered(item.id)]
    if not items:
        raise PointwrightError("Neither A nor B holds an answer. Finish both evaluations, then compare them.")
    before, after, groups = outcomes_of(items, a), outcomes_of(items, b), by_group(items)

    def turned(right: bool) -> list[ChangedItem]:
        return [
            ChangedItem(id=item.id, instruction=item.instruction, a=a[item.id], b=b[item.id])
            for item, was, now in zip(items, before, after, strict=True)
            if was != now == right
        ]

    return Changes.of(
        before,
        after,
        benchmark=benchmark.name,
        unanswered=len(benchmark.items) - len(items),
        groups={
            name: Paired.of(outcomes_of(groups[name], a), outcomes_of(groups[name], b))
            for name in in_leaderboard_order(groups)
        },
        fixed_items=turned(right=True),
        broken_items=turned(right=False),
    )
