"""What every task benchmark gives the evaluation: cases, each of which sets up one run and then judges it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from pointwright.agent import Browser
from pointwright.agent.steps import Result
from pointwright.errors import PointwrightError
from pointwright.grounding import Grounder


class Unjudgeable(PointwrightError):
    """It can be neither passed nor failed, as when its site is down."""


class Verdict(NamedTuple):
    passed: bool
    why: str = ""  # For a failure: what the environment holds instead.


class Trial(NamedTuple):
    goal: str
    browser: Browser
    settings: Mapping[str, Any]  # The agent's, such as permissions and a limit on steps.
    judge: Callable[[Result], Verdict]  # It may raise `Unjudgeable`.
    is_over: Callable[[], bool] | None = None  # For an environment that ends a run by itself.
    solution: Grounder | None = None  # A script that passes it, as a check of the harness.


class Case(NamedTuple):
    name: str
    seed: int
    stage: Callable[[], AbstractContextManager[Trial]]  # Entering it may raise `Unjudgeable`.
