"""What an agent can do. The same types check a program's action, and give the schema that constrains a model."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from pointwright.config import Settings, validate
from pointwright.errors import PointwrightError

MAX_TEXT_LENGTH = 100_000
_Words = Annotated[str, Field(min_length=1, max_length=1000)]


class Expect(Settings):
    """What must hold after a step. It is checked apart from delivery."""

    text: _Words | None = None  # On the page.
    value: str | None = None  # Of the step's target.
    dialog: _Words | None = None  # In a dialog's message.


class Target(Settings):
    """A ref, a point or a description. A description beside a point is grounded again if the screen has moved."""

    ref: Annotated[str, Field(max_length=40)] | None = None
    point: tuple[float, float] | None = None
    element_desc: _Words | None = None

    @property
    def is_given(self) -> bool:
        return (self.ref, self.point, self.element_desc) != (None, None, None)

    @model_validator(mode="after")
    def _is_clear(self) -> Self:
        if self.ref is not None and self.point is not None:
            raise ValueError("a ref and a point may name different things. Give one of them")
        if not self.is_given and not isinstance(self, OptionalTarget):
            raise ValueError("there is no target. Give a ref, a point or an element_desc")
        return self


class OptionalTarget(Target):
    """Without one, keys go to what has the focus, and scrolling to the page."""


class OnPage(Settings):
    expect: Expect | None = None


class Click(OnPage, Target):
    """Click a target."""

    action: Literal["click"]
    button: Literal["left", "right", "middle"] = "left"
    count: Literal[1, 2] = 1


class Type(OnPage, OptionalTarget):
    """Replace a field's text, or append to it. It does not press Enter."""

    action: Literal["type"]
    text: str = Field(max_length=MAX_TEXT_LENGTH)
    append: bool = False


class Press(OnPage, OptionalTarget):
    """Press a key, such as Enter, Escape, ArrowDown or Control+a."""

    action: Literal["press"]
    key: str = Field(min_length=1, max_length=40)

    @property
    def activates(self) -> bool:
        return self.key.lower().endswith(("enter", "return", "space", " "))


class Scroll(OnPage, OptionalTarget):
    """Scroll the page, or what is under a target, by some screens."""

    action: Literal["scroll"]
    direction: Literal["up", "down", "left", "right"]
    screens: float = Field(0.8, gt=0, le=100)

    @property
    def signs(self) -> tuple[int, int]:
        """Across and down."""
        return {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}[self.direction]


class Drag(OnPage, Target):
    """Drag a target to another."""

    action: Literal["drag"]
    to: Target


class Select(OnPage, Target):
    """Choose an option of a drop-down list, by its text."""

    action: Literal["select"]
    option: Annotated[str, Field(max_length=1000)]


class Hover(OnPage, Target):
    """Rest the pointer on a target."""

    action: Literal["hover"]


class Navigate(OnPage):
    """Open an address. It can also be back, forward or reload."""

    action: Literal["navigate"]
    url: str = Field(min_length=1, max_length=8000)


class Tab(OnPage):
    """Switch to a tab or close it, by its number, or open a new one."""

    action: Literal["tab"]
    do: Literal["switch", "close", "new"]
    number: Annotated[int, Field(ge=1)] | None = None


class AnswerDialog(OnPage):
    """Accept or dismiss the browser's dialog. A prompt also takes text."""

    action: Literal["dialog"]
    accept: bool
    text: Annotated[str, Field(max_length=MAX_TEXT_LENGTH)] | None = None


class Upload(OnPage, Target):
    """Give a file from the folder to the target that asks for one."""

    action: Literal["upload"]
    file: _Words


class Download(OnPage, Target):
    """Click a target, and save the file that it gives in the folder."""

    action: Literal["download"]


class Wait(OnPage):
    """Wait for what is expected or, without that, for some seconds."""

    action: Literal["wait"]
    seconds: float = Field(2, gt=0, le=120)


class ScreenshotRegion(Settings):
    """See a box of the screenshot enlarged, as [x0, y0, x1, y1], and with ocr have its text read."""

    action: Literal["screenshot_region"]
    box: tuple[float, float, float, float]
    ocr: bool = False


class Note(Settings):
    """Keep a fact for later steps and later runs."""

    action: Literal["note"]
    text: Annotated[str, Field(min_length=1, max_length=400)]


class Tool(Settings):
    """Call one of the tools, with arguments that fit its schema."""

    action: Literal["tool"]
    name: _Words
    arguments: dict[str, Any] = Field(default_factory=dict)


class Skill(Settings):
    """Read one of the skills in full, when its description fits what you need to do."""

    action: Literal["skill"]
    name: _Words


class Done(Settings):
    """End the run, with the answer or with why the goal cannot be met."""

    action: Literal["done"]
    success: bool
    message: Annotated[str, Field(max_length=2000)] = ""


Action = (
    Click | Type | Press | Scroll | Drag | Select | Hover | Navigate | Tab | AnswerDialog | Upload | Download | Wait
    | ScreenshotRegion | Note | Tool | Skill | Done
)  # fmt: skip
ACTIONS: dict[str, type[Action]] = {
    get_args(kind.model_fields["action"].annotation)[0]: kind for kind in get_args(Action)
}


def parse_action(value: object) -> Action:
    if isinstance(value, Action):
        return value
    name = value.get("action") if isinstance(value, Mapping) else None
    if not isinstance(name, str) or name not in ACTIONS:
        raise PointwrightError(f"`action` is {name!r:.60}, and must be one of {', '.join(ACTIONS)}.")
    action: Action = validate(ACTIONS[name], value, name)
    return action


def as_json(action: Action) -> dict[str, Any]:
    return {"action": action.action} | action.model_dump(mode="json", exclude_defaults=True)
