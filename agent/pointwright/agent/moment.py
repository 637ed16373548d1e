"""All that one decision's prompt was made from. It is stored as facts, so a prompt can be made from it again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError

from pointwright.agent.memory import Recall
from pointwright.agent.menu import Menu
from pointwright.agent.observation import Control, Dialog, Observation, TabTitle
from pointwright.agent.prompt import Mode, Prompter, Situation
from pointwright.errors import PointwrightError, first_line
from pointwright.files import check_format_version
from pointwright.geometry import Box
from pointwright.images import load_image, to_png

FORMAT_VERSION = 1
Facts = dict[str, Any]  # A `_Stored`, as JSON.
# Names and choices of ours. A secret that happens to spell one must not garble it.
_NEVER_HIDDEN = ("prompter", "secret_names")


class _Prompter(BaseModel):
    mode: Mode
    marks: bool
    room: int
    earlier_screenshots: int
    actions: list[str]
    refs: bool
    points: bool
    descriptions: bool


class _Element(BaseModel):
    ref: str
    role: str
    name: str
    box: Box
    in_view: bool
    states: tuple[str, ...]
    value: str | None
    context: str
    options: tuple[str, ...]
    in_record: bool


class _Page(BaseModel):
    id: str
    url: str
    title: str
    scale: float
    elements: list[_Element]
    text: str
    first_line_in_view: int
    partial: bool
    dialog: Dialog | None
    tabs: list[TabTitle]
    files: list[str]


class _Stored(BaseModel):
    format_version: int
    prompter: _Prompter
    goal: str
    page: _Page
    history: list[str]
    writes: list[str]
    earlier_steps: list[int]  # Those whose screenshots are recalled.
    guidance: str
    notes: str
    plan: str
    advice: str
    secret_names: list[str]
    close_up_text: str | None  # None without a close-up.
    complaint: str
    tools: list[str] = []
    tool_result: str = ""


@dataclass(frozen=True)
class Moment:
    """`prompter.chat(situation)` is the chat that the planner got."""

    prompter: Prompter
    situation: Situation

    def facts(self) -> Facts:
        prompter, menu, now = self.prompter, self.prompter.menu, self.situation
        return _Stored(
            format_version=FORMAT_VERSION,
            prompter=_Prompter(
                mode=prompter.mode, marks=prompter.marks, room=prompter.room,
                earlier_screenshots=prompter.earlier_screenshots,
                actions=list(menu.names), refs=menu.refs, points=menu.points, descriptions=menu.descriptions,
            ),
            goal=now.goal, page=_Page.model_validate(now.seen, from_attributes=True),
            history=now.recall.lines, writes=list(now.recall.writes),
            earlier_steps=[number for number, _ in now.recall.screenshots],
            guidance=now.guidance, notes=now.notes, plan=now.plan, advice=now.advice, secret_names=list(now.secrets),
            close_up_text=now.close_up[1] if now.close_up else None, complaint=now.complaint,
            tools=list(now.tools), tool_result=now.tool_result,
        ).model_dump(mode="json")  # fmt: skip

    def pngs(self) -> list[bytes]:
        """The present screenshot, the earlier ones from the oldest on, and any close-up."""
        close_up = self.close_up_png()
        earlier = [png for _, png in self.situation.recall.screenshots]
        return [self.situation.seen.png, *earlier, *([close_up] if close_up else [])]

    def close_up_png(self) -> bytes | None:
        return to_png(self.situation.close_up[0]) if self.situation.close_up else None

    @classmethod
    def restore(cls, facts: Facts, pngs: Sequence[bytes]) -> "Moment":
        check_format_version(facts.get("format_version"), FORMAT_VERSION, "A stored step")
        try:
            stored = _Stored.model_validate(facts)
        except ValidationError as error:
            raise PointwrightError(f"A stored step is damaged ({first_line(error)}). Record it again.") from None
        if len(pngs) != 1 + len(stored.earlier_steps) + (stored.close_up_text is not None):
            raise PointwrightError("A stored step has lost a screenshot. Record it again.")
        own, elements = stored.prompter, [Control(**dict(each)) for each in stored.page.elements]
        menu = Menu(own.actions, own.refs, own.points, own.descriptions)
        page: dict[str, Any] = dict(stored.page) | {"png": pngs[0], "elements": elements}
        situation = Situation(
            stored.goal, Observation(**page),
            Recall(stored.history, list(zip(stored.earlier_steps, pngs[1:], strict=False)), stored.writes),
            stored.guidance, stored.notes, stored.plan, stored.advice, stored.secret_names,
            None if stored.close_up_text is None else (load_image(pngs[-1]), stored.close_up_text), stored.complaint,
            stored.tools, stored.tool_result,
        )  # fmt: skip
        return cls(Prompter(own.mode, menu, own.marks, own.room, own.earlier_screenshots), situation)


def without_secrets(facts: Facts, hide: Callable[[Facts], Facts]) -> Facts:
    return hide(facts) | {key: facts[key] for key in _NEVER_HIDDEN}


def earlier_steps(facts: Facts) -> list[int]:
    return list(facts.get("earlier_steps", ()))
