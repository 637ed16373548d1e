"""What `eval` prints of tasks on a terminal."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pointwright.agent.person import printable
from pointwright.cli.output import columns, score_line, table
from pointwright.eval.tasks.results import TaskResult
from pointwright.eval.tasks.summary import comparison_table, cost_cells, facts

_TASKS_LISTED = 30
_REASONS_LISTED = 5
_LONGEST_WHY = 70


def results_text(results: Sequence[TaskResult], report: Path) -> str:
    first, known = results[0], facts(results[0])
    notes = list(dict.fromkeys(note for result in results for note in result.notes))
    if len(results) == 1:
        parts = ["\n".join([f"{first.benchmark}  {score_line(first.model_dump())}", *notes]), _by_task(first)]
    else:
        known = {name: fact for name, fact in known.items() if name in ("planner", "model")}
        parts = [
            "\n".join([first.benchmark, *notes]),
            columns(comparison_table({each.agent.label: each for each in results})),
        ]
    return printable("\n\n".join(filter(None, [*parts, _unjudged(results), table({**known, "report": report})])))


def _by_task(result: TaskResult) -> str:
    if not 0 < len(result.groups) <= _TASKS_LISTED:
        return ""
    why = {each.task: each.why for each in reversed(result.cases) if each.outcome == "failed"}
    rows = [
        [_short(task), f"{group.correct} of {group.n}", *cost_cells(group.cost), _short(why.get(task, ""))]
        for task, group in result.groups.items()
    ]
    return columns([["task", "passed", "steps", "tokens", "seconds", "first failure" * bool(why)], *rows])


def _unjudged(results: Sequence[TaskResult]) -> str:
    tasks = defaultdict(list)
    for each in (each for result in results for each in result.cases if not each.is_judged):
        tasks[each.why].append(each.task)
    lines = [f"  {_short(', '.join(dict.fromkeys(names)))}: {why}" for why, names in tasks.items()]
    more = ["  The report has the rest."] * (len(lines) > _REASONS_LISTED)
    return "\n".join(["Not judged", *lines[:_REASONS_LISTED], *more]) if lines else ""


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_WHY else f"{line[: _LONGEST_WHY - 3]}..."
