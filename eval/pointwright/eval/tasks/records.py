"""What a task evaluation is made of: the cases, who attempts them and how, and what came of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, PositiveInt

from pointwright.agent.memory import MemoryKind
from pointwright.agent.planners import Planner
from pointwright.agent.prompt import Mode
from pointwright.agent.settings import AgentSettings
from pointwright.agent.steps import Result
from pointwright.data.trials import Case
from pointwright.grounding import Grounder

TASK_SET = "set of tasks"  # A key of a suite's setup.
_DEFAULTS = AgentSettings()


@dataclass(frozen=True)
class Suite:
    name: str
    cases: Sequence[Case]
    setup: Mapping[str, str] = field(default_factory=dict)  # What else decides a result, such as a site's address.
    notes: Sequence[str] = ()  # What to know before quoting the score.
    private: bool = False  # Its traces show the user's own sites.


@dataclass(frozen=True)
class Models:
    """With neither, each case's scripted solution takes their place."""

    grounder: Grounder | None = None
    planner: Planner | None = None


class Variant(BaseModel, frozen=True):
    """The agent's settings that an evaluation chooses. The rest are each task's own."""

    mode: Mode = _DEFAULTS.mode
    memory: MemoryKind = _DEFAULTS.memory
    marks: bool = _DEFAULTS.marks
    max_steps: PositiveInt | None = None

    @property
    def label(self) -> str:
        extras = ["marks"] * self.marks + [f"{self.max_steps}-steps"] * bool(self.max_steps)
        return "-".join([self.mode, self.memory, *extras])

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


class Attempt(BaseModel):
    task: str
    seed: int
    outcome: Literal["passed", "failed", "unjudged"]
    why: str = ""
    goal: str = ""
    run: Result | None = None  # None if the agent never started.
    trace: str | None = None  # Its page, from the evaluation's folder.

    @property
    def is_judged(self) -> bool:
        return self.outcome != "unjudged"

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"
