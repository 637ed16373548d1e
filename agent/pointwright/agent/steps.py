"""The record of a run and of its steps, as traces store them."""

from typing import Any, Literal

from pydantic import BaseModel

from pointwright.agent.outcome import Outcome
from pointwright.agent.secrets import Secrets
from pointwright.geometry import Box, Point

Status = Literal[
    "running",  # Also a run whose process was killed.
    "done", "gave_up", "limit", "needs_person", "declined", "unparsable", "model_failed", "crashed", "interrupted",
    "ended",  # By the environment, which says nothing of success.
    "differs",  # A replay met another page than the one recorded.
]  # fmt: skip


class Locator(BaseModel):
    """A target in terms that outlast its snapshot."""

    role: str | None = None  # None where no control was under the point.
    name: str = ""
    context: str | None = None  # Given where the name alone does not say which.
    box: Box | None = None  # In the step's screenshot.
    point: Point | None = None  # In the same pixels, if the target was a point.


class Step(BaseModel):
    number: int
    by: Literal["model", "hook", "replay", "person"] = "model"
    url: str = ""
    action: dict[str, Any] | None = None  # None for a plan, a hand-over or a reply that did not parse.
    reason: str = ""
    rejected: list[str] = []  # Why earlier replies for this step were sent back.
    targets: list[Locator] = []
    sets_off: Locator | None = None  # The button that Enter presses, or the dialog that is accepted.
    outcome: Outcome | None = None
    wrote: bool = False  # A write went out while it was delivered. The outcome also lists those from just before.
    opened: list[str] = []  # The origins that a tab was let go to, by redirects too.
    led_to: str = ""  # The address afterwards.
    confirmed: bool | None = None  # Whether it met its `expect` or, without one, changed anything.
    remark: str = ""  # What else the model is told of it.
    tokens: int = 0
    seconds: dict[Literal["decide", "resolve", "deliver", "observe"], float] = {}

    def hide(self, secrets: Secrets) -> None:
        self.reason, self.remark = secrets.hide(self.reason), secrets.hide(self.remark)
        self.action = self.action and secrets.hide(self.action) | {"action": self.action["action"]}


class Result(BaseModel):
    run: str  # Its id in the trace.
    status: Status
    message: str = ""
    checked: bool | None = None  # Whether the user's check passed. Without one, `done` is only the model's word.
    steps: int = 0
    tokens: int = 0
    seconds: float = 0

    @property
    def ok(self) -> bool:
        return self.status == "done"
