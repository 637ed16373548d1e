"""Qwen3-VL's architecture, answering with a `computer_use` tool call, as GUI-Owl-1.5 was trained to."""

import json
import re

from PIL.Image import Image

from pointwright.chat import Chat, Message
from pointwright.dialects.qwen3_vl import THOUSANDTHS, Qwen3VL
from pointwright.geometry import Point


def _call(**arguments: object) -> str:
    return f"<tool_call>\n{json.dumps({'name': 'computer_use', 'arguments': arguments})}\n</tool_call>"


def _literal(text: str) -> str:
    """`re.escape` also escapes spaces and line breaks, which the engines' grammars do not all accept."""
    return re.sub(r"[][{}]", r"\\\g<0>", text).replace("\n", r"\n")


_CLICK = _call(action="left_click", coordinate=["?", "?"]).replace('"?"', "%s")
_REFUSAL = _call(action="terminate", status="failure")
_TOOL = {
    "name": "computer_use",
    "description": "Operate the mouse on the screen shown. Its resolution is 1000x1000. Aim for an element's middle.",
    "parameters": {
        "properties": {
            "action": {
                "description": "`left_click` clicks at `coordinate`. `terminate` gives the task up.",
                "enum": ["left_click", "terminate"],
                "type": "string",
            },
            "coordinate": {"description": "[x, y], counted from the left edge and the top edge.", "type": "array"},
            "status": {"description": "Goes with `terminate`.", "enum": ["failure"], "type": "string"},
        },
        "required": ["action"],
        "type": "object",
    },
}
# The heading, the tags and the schema's keys are those that the models know. The prose is ours.
_SYSTEM = (
    "# Tools\n\nYou have one function, whose signature is inside <tools></tools>:\n"
    f"<tools>\n{json.dumps({'type': 'function', 'function': _TOOL})}\n</tools>\n\n"
    f"Reply with one call and nothing else. To click what the user asks for:\n{_CLICK % ('x', 'y')}\n"
    f"If it is not on the screen, the task is infeasible:\n{_REFUSAL}"
)


class ComputerUse(Qwen3VL):
    name = "computer_use"
    native_to = ("GUI-Owl-1.5",)
    answer_pattern = f"(?:{_literal(_CLICK) % (THOUSANDTHS, THOUSANDTHS)}|{_literal(_REFUSAL)})"
    max_answer_tokens = 128  # About 35 are used, but a grammar also allows spelling letter by letter.

    def defuse(self, text: str) -> str:
        # Our own prompt keeps its tags when a client sends it through the chat route.
        return text if text == _SYSTEM else super().defuse(text)

    def prompt(self, fitted: Image, instruction: str) -> Chat:
        return [Message("system", [_SYSTEM]), *super().prompt(fitted, instruction)]

    def _question(self, instruction: str) -> str:
        return instruction

    def _spell(self, grid_point: Point | None) -> str:
        return _REFUSAL if grid_point is None else _CLICK % (round(grid_point.x), round(grid_point.y))
