"""A result in tables and words, the same for the terminal and the report."""

from collections.abc import Iterable
from typing import NamedTuple

from pointwright.dialects.base import LEAST_VISIBLE
from pointwright.eval.results import Rate, Result
from pointwright.models import Identity
from pointwright.scoring import Paired, Score

_LEADERBOARD_ORDER = (
    *("mobile", "desktop", "web"),
    *("Dev", "Creative", "CAD", "Scientific", "Office", "OS"),
    *("text", "icon"),
    *("text matching", "element recognition", "layout understanding", "fine grained manipulation", "refusal"),
)


class GroupTable(NamedTuple):
    columns: list[str]
    rows: dict[str, list[Score | None]]


def group_table(result: Result) -> GroupTable:
    """ScreenSpot's kin have a platform or a field of work a row, and text and icons side by side."""
    groups = result.groups
    if not result.benchmark.startswith("screenspot"):
        return GroupTable(["all"], {group: [groups[group]] for group in in_leaderboard_order(groups)})
    cells = [group.rpartition("/") for group in groups if "/" in group]
    kinds = in_leaderboard_order(kind for _, _, kind in cells)
    rows = {
        section: [*(groups.get(f"{section}/{kind}") for kind in kinds), groups.get(section)]
        for section in in_leaderboard_order(section for section, _, _ in cells)
    }
    return GroupTable([*kinds, "all"], rows | {"all": [*map(groups.get, kinds), result]})


def in_leaderboard_order(groups: Iterable[str]) -> list[str]:
    rank = {group: place for place, group in enumerate(_LEADERBOARD_ORDER)}
    return sorted(dict.fromkeys(groups), key=lambda group: rank.get(group, len(rank)))


def facts(result: Result) -> dict[str, str]:
    rows = {}
    if result.mean_of_cells is not None:
        rows["mean of cells"] = f"{result.mean_of_cells:.1%}"
    rows["answers"] = ", ".join(f"{count:,} {status}" for status, count in result.statuses.items())
    if result.unanswered:
        rows["left out"] = f"{result.unanswered:,} with no answer"
    if refusals := result.refusals:
        rows["refusals"] = _rate(refusals.absent, "absent")
        if refusals.present:
            rows["false refusals"] = _rate(refusals.present, "present")
    if zoom := result.zoom:
        effect = f"{zoom.zoomed:,} zoomed, which fixed {zoom.fixed:,} and broke {zoom.broken:,}"
        rows["zoom"] = "; ".join(filter(None, [zoom.setting, None if zoom.setting == "off" else effect]))
    if seen := result.resolution:
        rows["resolution"] = (
            f"{seen.shrunk:,} of {seen.screenshots:,} screenshots shrunk, the largest from {seen.largest} to "
            f"{seen.seen_at}; {seen.unseeable:,} targets left under {LEAST_VISIBLE} px"
        )
    if latency := result.latency:
        rows["latency"] = (
            f"median {latency.median:.2f} s, 95th percentile {latency.p95:.2f} s, over {latency.requests:,} requests "
            f"at concurrency {latency.concurrency}"
        )
    if result.coverage:
        meanings = {True: "calibrated", False: "not calibrated, so it only ranks answers", None: "as saved"}
        rows["confidence"] = meanings[result.calibrated]
    if result.model:
        rows["model"] = model_line(result.model)
    return rows


def model_line(model: Identity) -> str:
    weights = f"weights {model.weights_sha256[:12]}" if model.weights_sha256 else "weights unknown"
    return f"{model.name} ({weights}, {model.dialect}, at most {model.max_pixels:,} pixels)"


def points(paired: Paired) -> str:
    low, high = paired.interval
    return f"{paired.difference * 100:+.1f} ({low * 100:+.1f} to {high * 100:+.1f})"


def _rate(rate: Rate, kind: str) -> str:
    low, high = rate.interval
    return f"{rate.rate:.1%}, {rate.refused:,} of {rate.n:,} {kind} targets (95% interval {low:.1%} to {high:.1%})"
