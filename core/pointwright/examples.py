"""Labelled screens, and answers about them. They hold no prompts and no model coordinates."""

from dataclasses import dataclass
from typing import Literal

from pointwright.geometry import Box, Point, Size

Status = Literal["found", "absent", "unparsable", "error"]
Form = Literal["icon", "label", "field"]  # What an element looks like: a picture, words, or an input.


@dataclass(frozen=True)
class Target:
    instruction: str
    box: Box | None  # None for something that is not on the screen.
    kind: str  # How the instruction names it, such as "text" or "relation".
    element: Form | None = None
    name: str | None = None  # Its role and name, which tell the same control on other screens.
    seen: bool | None = None  # In a held-out set: whether the training set has a control of this name.


@dataclass(frozen=True)
class Screen:
    id: str
    image: bytes  # The encoded file, which `load_image` turns into pixels.
    size: Size
    source: str
    group: str  # The layout family or route that splits go by.
    targets: tuple[Target, ...]
    fingerprint: str  # From `images.fingerprint`.
    language: str | None = None


@dataclass(frozen=True)
class Zoom:
    """A second look at part of the screenshot."""

    region: Box
    first: Point  # The answer on the whole screenshot.
    second: Point | None  # None if the target was not found in the region.


@dataclass(frozen=True)
class Answer:
    status: Status
    point: Point | None = None
    confidence: float | None = None  # That this answer, a click or a refusal, is right.
    zoom: Zoom | None = None

    @property
    def found(self) -> bool:
        return self.status == "found"
