"""Places where a user's code or command has a say in a run."""

import json
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pointwright.agent.observation import Observation
from pointwright.agent.steps import Step
from pointwright.config import Settings
from pointwright.errors import PointwrightError
from pointwright.files import parse_json

_SECONDS_FOR_A_COMMAND = 120
_LONGEST_OUTPUT = 500


@dataclass(frozen=True)
class Hooks:
    before_action: Callable[[Step], str | None] | None = None  # Words that it returns stop the action.
    after_action: Callable[[Step], str | None] | None = None  # Words that it returns go to the model.
    before_stop: Callable[[Step], str | None] | None = None  # Words that it returns send the model back to work.
    recover: Callable[[Step, Observation], Mapping[str, Any] | None] | None = None  # An action after a failed step.


class Commands(Settings):
    """Shell commands. Each gets the step as JSON on stdin, and objects by failing."""

    before_action: str | None = None
    after_action: str | None = None
    before_stop: str | None = None
    recover: str | None = None  # It prints an action as JSON, or nothing.

    def hooks(self) -> Hooks:
        objecting = {name: objection_of(command) for name, command in self if command and name != "recover"}
        return Hooks(**objecting, recover=self._recover if self.recover else None)

    def _recover(self, step: Step, seen: Observation) -> Any:
        elements = [
            {"ref": each.ref, "role": each.role, "name": each.name, "context": each.context} for each in seen.elements
        ]
        finished = _run(self.recover or "", step.model_dump(mode="json") | {"elements": elements, "text": seen.text})
        return parse_json(finished.stdout, "The recover hook's output") if finished.stdout.strip() else None


def objection_of(command: str) -> Callable[[Step], str | None]:
    def object_to(step: Step) -> str | None:
        finished = _run(command, step.model_dump(mode="json"))
        said = " ".join((finished.stdout + finished.stderr).split())[-_LONGEST_OUTPUT:]
        return (said or f"It ended with exit code {finished.returncode}.") if finished.returncode else None

    return object_to


def _run(command: str, given: object) -> subprocess.CompletedProcess[str]:
    """Nothing from the page or the model becomes part of the command."""
    options: dict[str, Any] = {"encoding": "utf-8", "errors": "replace", "timeout": _SECONDS_FOR_A_COMMAND}
    try:
        finished = subprocess.run(command, shell=True, input=json.dumps(given), capture_output=True, **options)
    except subprocess.TimeoutExpired:
        raise PointwrightError(f"`{command}` took over {_SECONDS_FOR_A_COMMAND} s. Make it end sooner.") from None
    if finished.returncode in (126, 127):
        raise PointwrightError(f"`{command}` cannot be run ({finished.stderr.strip()[-200:]}). Check its path.")
    return finished
