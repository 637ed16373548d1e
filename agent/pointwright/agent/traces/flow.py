"""A recorded run as steps to take again: those that were delivered, up to any that cannot be repeated."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, Self

from pointwright.agent.secrets import PLACEHOLDER, placeholder
from pointwright.agent.steps import Locator, Step
from pointwright.agent.traces.store import Run, Traces
from pointwright.errors import PointwrightError


@dataclass(frozen=True)
class Flow:
    run: Run
    steps: list[Step]
    stop: str | None = None  # Why it ends before the recording does.
    landing: str = ""  # The first page, after any redirect.

    @classmethod
    def load(cls, traces: Traces, name: str) -> Self:
        """A replay stands for its recording, so that `last` means the same flow when a command is run again."""
        run = traces.find(name)
        run = traces.find(run.header.replays) if run.header.replays else run
        stored, steps, stop = traces.steps(run.id), [], None
        for step in stored:
            delivery = step.outcome and step.outcome.delivery
            if step.by == "person":
                stop = f"A person acted at step {step.number} of the recording."
            elif delivery == "unknown":
                stop = f"Whether step {step.number} of the recording was delivered is unknown."
            if stop:
                break
            if delivery == "delivered":
                steps.append(step)
        if not steps:
            raise PointwrightError(
                f"{stop or ''} Run {run.id} has no delivered step to replay. Record the flow again.".lstrip()
            )
        return cls(run, steps, stop, stored[0].url)

    def with_secrets(self, given: Collection[str]) -> Self:
        """`typed-1` is no name for an environment variable, so TYPED_1 stands for it."""
        texts = " ".join(str((step.action or {}).get("text", "")) for step in self.steps)
        missing: list[str] = [name for name in PLACEHOLDER.findall(texts) if name not in given]
        names = {name: name.upper().replace("-", "_") for name in missing}
        for name, variable in names.items():
            if variable not in given:
                typed = name.startswith("typed-")
                what = f"a password that was stored as {placeholder(name)}" if typed else f"the secret {name}"
                wanted = variable if typed else name
                raise PointwrightError(f"The flow types {what}. Export it as {wanted}, and give --secret {wanted}.")

        def rename(text: str) -> str:
            return PLACEHOLDER.sub(lambda match: placeholder(names[match[1]]) if match[1] in names else match[0], text)

        steps = [reworded(step, rename) for step in self.steps]
        return replace(self, steps=[with_action(step, "text", rename) for step in steps])


def action_of(step: Step) -> dict[str, Any]:
    return step.action or {}


def with_action(step: Step, key: str, change: Callable[[Any], Any]) -> Step:
    action = action_of(step)
    return step.model_copy(update={"action": action | {key: change(action[key])}}) if key in action else step


def reworded(step: Step, change: Callable[[str], str]) -> Step:
    """In the names and contexts of its targets, and in what it expects."""

    def moved(locator: Locator) -> Locator:
        context = locator.context and change(locator.context)
        return locator.model_copy(update={"name": change(locator.name), "context": context})

    step = with_action(step, "expect", lambda expect: {key: words and change(words) for key, words in expect.items()})
    return step.model_copy(
        update={"targets": list(map(moved, step.targets)), "sets_off": step.sets_off and moved(step.sets_off)}
    )
