"""What `eval` and `compare` print on a terminal."""

from pathlib import Path

from pointwright.cli.output import columns, score_line, table
from pointwright.eval.changes import ChangedItem, Changes
from pointwright.eval.results import Result
from pointwright.eval.summary import facts, group_table
from pointwright.scoring import Paired, Score

_ITEMS_LISTED = 20
_SIGNIFICANT = 0.05


def result_text(result: Result, report: Path) -> str:
    headline = [f"{result.benchmark}  {score_line(result.model_dump())}", *result.notes]
    groups = group_table(result)
    rows = [[group, *map(_cell, scores)] for group, scores in groups.rows.items()]
    parts = ["\n".join(headline), columns([["group", *groups.columns], *rows])]
    if result.coverage:
        steps = [[f"{step.threshold:.4g}", f"{step.coverage:6.1%}", _cell(step)] for step in result.coverage[::2]]
        parts.append(columns([["confidence from", "coverage", "accuracy"], *steps]))
    return "\n\n".join([*parts, table({**facts(result), "report": report})])


def changes_text(changes: Changes, a: Path, b: Path) -> str:
    if changes.p_value < _SIGNIFICANT:
        verdict = "B is better" if changes.difference > 0 else "B is worse"
    else:
        verdict = "chance could explain this"
    left_out = f"; {changes.unanswered:,} more have no answer" if changes.unanswered else ""
    head = {
        changes.benchmark: f"{changes.n:,} items{left_out}",
        "A": f"{changes.correct[0] / changes.n:.1%}  {a}",
        "B": f"{changes.correct[1] / changes.n:.1%}  {b}",
        "B - A, points": f"{_difference(changes)}: {changes.fixed:,} fixed, {changes.broken:,} broken",
        "McNemar, exact": f"p = {changes.p_value:.2g}, so {verdict}",
    }
    rows = [
        [
            *(name, f"{each.n:,}", *(f"{correct / each.n:6.1%}" for correct in each.correct)),
            *(f"{each.fixed:,}", f"{each.broken:,}", _difference(each), f"{each.p_value:.2g}"),
        ]
        for name, each in changes.groups.items()
    ]
    groups = columns([["group", "items", "A", "B", "fixed", "broken", "B - A (95% interval)", "p"], *rows])
    lists = [_listed("Fixed", changes.fixed_items), _listed("Broken", changes.broken_items)]
    return "\n\n".join(filter(None, [table(head), groups, *lists]))


def _cell(score: Score | None) -> str:
    if score is None:
        return "     -"
    low, high = score.interval
    return f"{score.accuracy:6.1%} of {score.n:,} ({low * 100:.1f} to {high * 100:.1f})"


def _difference(paired: Paired) -> str:
    low, high = paired.interval
    return f"{paired.difference * 100:+.1f} ({low * 100:+.1f} to {high * 100:+.1f})"


def _listed(title: str, items: list[ChangedItem]) -> str:
    if not items:
        return ""
    rows = [[f"  {item.id}", repr(item.instruction[:90])] for item in items[:_ITEMS_LISTED]]
    more = f" ({_ITEMS_LISTED} of {len(items):,}; --json has all)" if len(items) > _ITEMS_LISTED else ""
    return f"{title} in B{more}\n{columns(rows)}"
