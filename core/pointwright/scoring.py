"""What counts as a hit, how sure a count of hits is, and whether two counts differ."""

import math
from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

from pointwright.examples import Answer
from pointwright.geometry import Box, Polygon

_Z_95 = 1.959964


def is_correct(answer: Answer, box: Box | Polygon | None) -> bool:
    """A click inside the box or, where there is no box, a stated refusal."""
    if box is None:
        return answer.status == "absent"
    return answer.point is not None and box.contains(answer.point)


def wilson(correct: float, n: int) -> tuple[float, float]:
    middle = (correct + _Z_95**2 / 2) / (n + _Z_95**2)
    radius = _Z_95 * math.sqrt(correct * (n - correct) / n + _Z_95**2 / 4) / (n + _Z_95**2)
    return middle - radius if correct else 0.0, middle + radius if correct < n else 1.0


class Score(BaseModel):
    n: int
    correct: int
    accuracy: float
    interval: tuple[float, float]  # Wilson, 95%.

    @classmethod
    def of(cls, outcomes: Sequence[bool], **fields: object) -> Self:
        n, correct = len(outcomes), sum(outcomes)
        return cls(n=n, correct=correct, accuracy=correct / n, interval=wilson(correct, n), **fields)


class Coverage(Score):
    """The score of the answers whose confidence is at least `threshold`."""

    threshold: float
    coverage: float  # Their share of all answers.


def coverage_curve(outcomes: Sequence[bool], confidences: Sequence[float | None]) -> list[Coverage]:
    """The surest ten tenths, nine tenths and so on. Ties stay together, and no confidence counts as 0."""
    if all(confidence is None for confidence in confidences):
        return []
    levels = [confidence or 0.0 for confidence in confidences]
    ranked = sorted(levels)
    curve = []
    for threshold in sorted({ranked[len(ranked) * tenths // 10] for tenths in range(10)}):
        kept = [outcome for outcome, level in zip(outcomes, levels, strict=True) if level >= threshold]
        curve.append(Coverage.of(kept, threshold=threshold, coverage=len(kept) / len(levels)))
    return curve


class Paired(BaseModel):
    """How the outcomes on the same items changed from A to B."""

    n: int
    correct: tuple[int, int]  # Of A and of B.
    fixed: int
    broken: int
    difference: float  # B's accuracy less A's.
    interval: tuple[float, float]  # Of the difference: Bonett and Price's for paired proportions, 95%.
    p_value: float  # McNemar's exact test, two-sided.

    @classmethod
    def of(cls, a: Sequence[bool], b: Sequence[bool], **fields: object) -> Self:
        pairs, n = list(zip(a, b, strict=True)), len(a)
        fixed, broken = pairs.count((False, True)), pairs.count((True, False))
        middle = (fixed - broken) / (n + 2)
        radius = _Z_95 * math.sqrt(((fixed + broken + 2) / (n + 2) - middle**2) / (n + 2))
        return cls(
            n=n,
            correct=(sum(a), sum(b)),
            fixed=fixed,
            broken=broken,
            difference=(fixed - broken) / n,
            interval=(max(-1, middle - radius), min(1, middle + radius)),
            p_value=_sign_test(fixed, broken),
            **fields,
        )


def _sign_test(heads: int, tails: int) -> float:
    """The chance that a fair coin falls at least this unevenly."""
    throws, ways, total = heads + tails, 1, 0
    for count in range(min(heads, tails) + 1):
        total += ways
        ways = ways * (throws - count) // (count + 1)
    return min(1.0, 2 * total / (1 << throws))
