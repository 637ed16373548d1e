"""Task results in tables and words, the same for the terminal and the report."""

from collections.abc import Mapping

from pointwright.eval.summary import model_line, points
from pointwright.eval.tasks.results import Cost, TaskResult, changes

CAUSES = {
    "done": "wrongly said that it was done",
    "gave_up": "gave up",
    "limit": "reached a limit",
    "needs_person": "got stuck",
    "unparsable": "gave no usable reply",
    "ended": "ended by the environment",
}


def facts(result: TaskResult) -> dict[str, str]:
    rows = {}
    if len(result.seeds) > 1 and result.interval_over_tasks:
        low, high = result.interval_over_tasks
        rows["by seed"] = ", ".join(f"{each.correct:,} of {each.n:,}" for each in result.seeds.values())
        rows["other tasks"] = (
            f"95% interval {low:.1%} to {high:.1%}, counting each of {len(result.groups):,} tasks once"
        )
    if result.cost:
        rows["mean run"] = "{} steps, {} tokens, {} s".format(*cost_cells(result.cost))
    if result.causes:
        rows["failures"] = ", ".join(f"{count:,} {CAUSES.get(each, each)}" for each, count in result.causes.items())
    agent = result.agent
    rows["agent"] = f"{agent.mode} mode, {agent.memory} memory" + ", marks" * agent.marks
    if planner := result.planner:
        rows["planner"] = model_line(planner.identity) if planner.identity else f"{planner.name} (weights unknown)"
    if result.model:
        rows["model"] = model_line(result.model)
    return rows


def cost_cells(cost: Cost | None) -> list[str]:
    return [f"{cost.steps:.1f}", f"{cost.tokens:,.0f}", f"{cost.seconds:.0f}"] if cost else ["-"] * 3


def comparison_table(sides: Mapping[str, TaskResult]) -> list[list[str]]:
    """A heading, then a row for each side with its gain over the first."""
    label, first = next(iter(sides.items()))
    rows = [["", "passed", "rate (95% interval)", "steps", "tokens", "seconds", f"points over {label}", "p"]]
    for label, result in sides.items():
        rate, paired = "-", None if result is first else changes(first, result)
        if result.interval:
            low, high = result.interval
            rate = f"{result.correct / result.n:.1%} ({low * 100:.1f} to {high * 100:.1f})"
        passed = f"{result.correct:,} of {result.n:,}" + f", {result.unjudged:,} not judged" * bool(result.unjudged)
        gain = [points(paired), f"{paired.p_value:.2g}"] if paired else ["", ""]
        rows.append([label, passed, rate, *cost_cells(result.cost), *gain])
    return rows
