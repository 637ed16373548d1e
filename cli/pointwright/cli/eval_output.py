"""What `eval` and `compare` print on a terminal."""

from pathlib import Path

from pointwright.agent.person import printable
from pointwright.cli.output import columns, score_line, table
from pointwright.cli.task_output import results_text
from pointwright.eval.changes import ChangedItem, Changes
from pointwright.eval.results import Result
from pointwright.eval.summary import facts, group_table, points
from pointwright.eval.tasks.results import TaskChanges, TaskResult
from pointwright.scoring import Paired, Score

_ITEMS_LISTED = 20
_SIGNIFICANT = 0.05


def result_text(result: Result | TaskResult, report: Path) -> str:
    if isinstance(result, TaskResult):
        return results_text([result], report)
    headline = [f"{result.benchmark}  {score_line(result.model_dump())}", *result.notes]
    groups = group_table(result)
    rows = [[group, *map(_cell, scores)] for group, scores in groups.rows.items()]
    parts = ["\n".join(headline), columns([["group", *groups.columns], *rows])]
    if result.coverage:
        steps = [[f"{step.threshold:.4g}", f"{step.coverage:6.1%}", _cell(step)] for step in result.coverage[::2]]
        parts.append(columns([["confidence from", "coverage", "accuracy"], *steps]))
    return "\n\n".join([*parts, table({**facts(result), "report": report})])


def changes_text(changes: Changes, a: Path, b: Path) -> str:
    left_out = f"; {changes.unanswered:,} more have no answer" if changes.unanswered else ""
    head = {changes.benchmark: f"{changes.n:,} items{left_out}", **_paired_rows(changes, a, b)}
    rows = [
        [
            *(name, f"{each.n:,}", *(f"{correct / each.n:6.1%}" for correct in each.correct)),
            *(f"{each.fixed:,}", f"{each.broken:,}", points(each), f"{each.p_value:.2g}"),
        ]
        for name, each in changes.groups.items()
    ]
    groups = columns([["group", "items", "A", "B", "fixed", "broken", "B - A (95% interval)", "p"], *rows])
    lists = [_listed("Fixed", changes.fixed_items), _listed("Broken", changes.broken_items)]
    return "\n\n".join(filter(None, [table(head), groups, *lists]))


def task_changes_text(changes: TaskChanges, a: Path, b: Path) -> str:
    rows = {"judged in both": f"{changes.n:,} runs", **_paired_rows(changes, a, b)}
    for title, cases in [("fixed in B", changes.fixed_cases), ("broken in B", changes.broken_cases)]:
        listed = ", ".join(f"{printable(task)} (seed {seed})" for task, seed in cases[:_ITEMS_LISTED])
        rows[title] = (listed or "none") + "; --json has all" * (len(cases) > _ITEMS_LISTED)
    return table(rows)


def _paired_rows(paired: Paired, a: Path, b: Path) -> dict[str, str]:
    if paired.p_value < _SIGNIFICANT:
        verdict = "B is better" if paired.difference > 0 else "B is worse"
    else:
        verdict = "chance could explain this"
    return {
        "A": f"{paired.correct[0] / paired.n:.1%}  {a}",
        "B": f"{paired.correct[1] / paired.n:.1%}  {b}",
        "B - A, points": f"{points(paired)}: {paired.fixed:,} fixed, {paired.broken:,} broken",
        "McNemar, exact": f"p = {paired.p_value:.2g}, so {verdict}",
    }


def _cell(score: Score | None) -> str:
    if score is None:
        return "     -"
    low, high = score.interval
    return f"{score.accuracy:6.1%} of {score.n:,} ({low * 100:.1f} to {high * 100:.1f})"


def _listed(title: str, items: list[ChangedItem]) -> str:
    if not items:
        return ""
    rows = [[f"  {item.id}", repr(item.instruction[:90])] for item in items[:_ITEMS_LISTED]]
    more = f" ({_ITEMS_LISTED} of {len(items):,}; --json has all)" if len(items) > _ITEMS_LISTED else ""
    return f"{title} in B{more}\n{columns(rows)}"
