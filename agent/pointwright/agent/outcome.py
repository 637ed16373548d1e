"""What came of an action: whether it reached the application, and whether it is safe to try again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pointwright.errors import PointwrightError

Delivery = Literal["not_delivered", "delivered", "unknown"]
Stage = Literal["resolve", "permit", "deliver", "app"]  # Where an action ended.
Code = Literal[
    "OK",
    # Resolving.
    "BAD_ACTION", "BAD_REF", "STALE_REF", "AMBIGUOUS_TARGET", "NOT_FOUND", "SCREEN_MOVED", "COVERED", "DISABLED",
    "WRONG_ELEMENT", "DIALOG_OPEN", "UNAVAILABLE",
    # Permitting.
    "DENIED",
    # Delivering.
    "MISSED", "TIMEOUT", "CRASHED",
    # The application's side.
    "BLOCKED", "VALUE_MISMATCH", "APP_ERROR", "NO_FILE",
]  # fmt: skip


class Refusal(PointwrightError):
    """An action is not delivered, so nothing has happened."""

    def __init__(self, code: Code, reason: str) -> None:
        super().__init__(f"{code}: {reason}")
        self.code, self.reason = code, reason


class SurfaceLost(PointwrightError):
    """The browser or the application crashed, or was closed."""


@dataclass(frozen=True)
class Outcome:
    code: Code
    delivery: Delivery
    stage: Stage
    message: str = ""
    target: str = ""  # What the action was resolved to.
    settled: bool = True  # False if the page was still at work when the wait ended.
    expected: bool | None = None  # Whether `expect` held. None without one.
    writes: Sequence[str] = ()  # Writing requests that went out, such as "POST https://shop.example/orders".
    blocked: Sequence[str] = ()  # Requests that permissions held back.
    files: Sequence[str] = ()  # Downloads.

    @property
    def ok(self) -> bool:
        return self.code == "OK"

    @property
    def retry(self) -> Literal["safe", "unsafe"]:
        return "safe" if self.delivery == "not_delivered" else "unsafe"

    @classmethod
    def refused(cls, refusal: Refusal, stage: Stage, target: str = "") -> "Outcome":
        return cls(refusal.code, "not_delivered", stage, refusal.reason, target)
