"""Finds the targets that are worth training on: those that the model hits only sometimes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from random import Random
from statistics import median
from typing import NamedTuple

from pointwright.examples import Answer, Target
from pointwright.geometry import Box, Point
from pointwright.manifest import Verdict
from pointwright.scoring import is_correct
from pointwright.train.sampling import Group

_CONFIDENT = 0.85  # The share of samples that must agree.
_MOST_ABSENT = 1 / 4  # With no more than this, refusing everything earns less than missing everything.
_MOST_WEIGHT = 3
_CONTROL = Box(0, 0, 48, 32)  # Stands in for the size of a target that is not on the screen.


class Finding(NamedTuple):
    screen: int
    target: int  # Among its teachable ones.
    kind: str
    is_absent: bool
    passed: float  # The share of its samples.
    verdict: Verdict


def judge(screen: int, targets: Sequence[Target], groups: Iterable[Group]) -> Iterator[Finding]:
    boxes = [target.box for target in targets if target.box]
    for number, (target, group) in enumerate(zip(targets, groups, strict=True)):
        answers = [answer for draft, answer in group for _ in range(draft.count)]
        passed = sum(is_correct(answer, target.box) for answer in answers) / len(answers)
        verdict: Verdict = "easy" if passed == 1 else "hard" if passed else "unreached"
        if not passed and picks_another(answers, target.box, boxes):
            verdict = "suspect"
        yield Finding(screen, number, target.kind, target.box is None, passed, verdict)


def picks_another(answers: Sequence[Answer], box: Box | None, labelled: Sequence[Box]) -> bool:
    """The clicks agree on another labelled element or, since few are labelled, on a spot well clear of the target."""
    points = [answer.point for answer in answers if answer.point]
    if len(points) < _CONFIDENT * len(answers):
        return False
    middle, size = Point(*map(median, zip(*points, strict=True))), box or _CONTROL
    is_clear = box is None or not _around(box.center, 3 * box.width, 3 * box.height).contains(middle)
    rivals = [*labelled, *[_around(middle, size.width, size.height)] * is_clear]
    return any(sum(map(rival.contains, points)) >= _CONFIDENT * len(answers) for rival in rivals)


def select(findings: Sequence[Finding], easy_share: float, rng: Random) -> list[Finding]:
    """The hard targets, and some easy ones against forgetting. Empty if no target on a screen is hard."""
    hard, easy = ([each for each in findings if each.verdict == verdict] for verdict in ("hard", "easy"))
    if all(each.is_absent for each in hard):
        return []
    kept = hard + rng.sample(easy, min(len(easy), round(len(hard) * easy_share / (1 - easy_share))))
    present, absent = ([each for each in kept if each.is_absent == wanted] for wanted in (False, True))
    room = int(len(present) * _MOST_ABSENT / (1 - _MOST_ABSENT))
    return sorted(present + rng.sample(absent, min(len(absent), room)))


def pass_rates(findings: Iterable[Finding]) -> dict[str, float]:
    return {kind: round(sum(own) / len(own), 4) for kind, own in sorted(_by_kind(findings).items())}


def kind_weights(findings: Iterable[Finding]) -> dict[str, float]:
    """Each kind's rate of misses against the mean. A kind with few targets stays near 1."""
    by_kind = _by_kind(findings)
    every = list(chain(*by_kind.values()))
    mean = (len(every) - sum(every) + 1) / (len(every) + 1)
    ratios = {kind: (len(own) - sum(own) + 1) / (len(own) * mean + 1) for kind, own in sorted(by_kind.items())}
    return {kind: round(min(max(ratio, 1 / _MOST_WEIGHT), _MOST_WEIGHT), 2) for kind, ratio in ratios.items()}


def why_nothing(findings: Sequence[Finding]) -> str:
    present = [each for each in findings if not each.is_absent]
    easy = sum(each.verdict == "easy" for each in present)
    counts = f"Of {len(present):,} targets the model always hits {easy:,} and never hits the rest, so the data is too"
    if 2 * easy > len(present):
        return f"{counts} easy to learn from. Use more layouts, kinds or larger screens, or raise rounds.temperature."
    return f"{counts} hard to learn from. Give it more plain training first, or raise rounds.samples."


def _by_kind(findings: Iterable[Finding]) -> dict[str, list[float]]:
    """Suspects count as misses, since picking a sibling is how the hardest kinds fail."""
    shares = defaultdict(list)
    for each in findings:
        shares[each.kind].append(each.passed)
    return shares


def _around(middle: Point, width: float, height: float) -> Box:
    return Box.from_xywh(middle.x - width / 2, middle.y - height / 2, width, height)
