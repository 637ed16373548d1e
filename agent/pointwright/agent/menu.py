"""The actions that a model may choose from at one step: as words for its prompt, and as the schema of its reply."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import BaseModel

from pointwright import actions
from pointwright.actions import ACTIONS, Action, parse_action
from pointwright.errors import PointwrightError

_TARGET_KEYS = ("ref", "point", "element_desc")
# Under xgrammar, a string with a bound on its length cannot hold a quote. The parser checks lengths.
_LEFT_OUT = ("title", "description", "default", "$defs", "minLength", "maxLength")
_LONGEST_REASON = 200
_FENCED = re.compile(r"```(?:json)?\s*(.*?)\s*```", re.DOTALL)


@dataclass(frozen=True)
class Menu:
    names: Sequence[str]
    refs: bool
    points: bool
    descriptions: bool

    def words(self, ref: str = "e8") -> str:
        ways = [
            *[f'"ref": that of a listed element, such as "{ref}"'] * self.refs,
            *['"element_desc": what tells it from all else on the screenshot'] * self.descriptions,
            *['"point": [x, y] in pixels of the screenshot'] * self.points,
        ]
        return "\n".join(
            [
                *(f"{name}({', '.join(_parameters(name))}): {ACTIONS[name].__doc__}" for name in self.names),
                f"TARGET is {', or '.join(ways)}. `to` is an object with a TARGET.",
                'A page action can add "expect": {"text": ...}, {"value": ...} or {"dialog": ...} to be checked.',
            ]
        )

    def schema(self, refs: Sequence[str]) -> dict[str, Any]:
        """Only the refs in the prompt can be spelled, so a constrained reply has none that is stale."""
        whole = _plain_schema("click")["properties"]
        keys: list[tuple[str, ...]] = []
        keys += [("ref",)] * bool(self.refs and refs) + [("element_desc",)] * self.descriptions
        keys += [("point",), *[("point", "element_desc")] * self.descriptions] * self.points
        shared = {"ref": {"enum": list(refs) or [""]}, "expect": whole["expect"], "point": _numbers(2)}
        shared["element_desc"] = whole["element_desc"]
        targets = [{key: {"$ref": f"#/$defs/{key}"} for key in each} for each in keys]
        choices = [choice for name in self.names for choice in _choices(name, targets)]
        reply = {"reason": {"type": "string", "maxLength": _LONGEST_REASON}, "step": {"anyOf": choices}}
        return _object(reply, reply) | {"$defs": shared}

    def flat_schema(self) -> dict[str, Any]:
        """Every action's keys side by side. Many models' APIs refuse a tool whose schema is a choice of objects."""
        keys = {key: value for name in self.names for key, value in _plain_schema(name)["properties"].items()}
        aimed = {"point": _numbers(2) | {"items": {"type": "number"}}}
        keys |= aimed | {"to": keys["to"] | {"properties": keys["to"]["properties"] | aimed}}
        return _object(keys | {"action": {"type": "string", "enum": list(self.names)}}, ["action"])

    def spell(self, reason: str, action: Action) -> str:
        """The reply that asks for an action, with its keys in the order that the schema holds a model to."""
        fields = actions.as_json(_with_refs(action, short_ref))
        order = ["action", *_TARGET_KEYS, *(key for key in type(action).model_fields if key != "expect"), "expect"]
        step = {key: _in_whole_pixels(key, fields[key]) for key in order if key in fields}
        return json.dumps({"reason": reason[:_LONGEST_REASON], "step": step}, ensure_ascii=False)

    def parse(self, reply: str, snapshot: str) -> tuple[str, Action]:
        """Only a whole reply counts. Nothing is fished out of other words, where it may be a mere thought.

        Short refs are those of `snapshot`, which the prompt showed.
        """
        fenced = _FENCED.fullmatch(reply.strip())
        try:
            value = json.loads(fenced[1] if fenced else reply)
        except (ValueError, RecursionError):
            raise PointwrightError("It is not one whole JSON object.") from None
        if not isinstance(value, dict):
            raise PointwrightError("It is not a JSON object.")
        reason = value.pop("reason", "")
        action = parse_action(value["step"] if set(value) == {"step"} else value)
        if action.action not in self.names:
            raise PointwrightError(f"`{action.action}` is not among the actions here.")
        action = _with_refs(action, lambda ref: ref if "@" in ref else f"@{snapshot}:{ref}"[:40])
        return str(reason).encode(errors="replace").decode()[:1000], action


def short_ref(ref: str) -> str:
    """A prompt shows one snapshot, whose id would cost more tokens than the rest of an element's line."""
    return ref.rpartition(":")[2]


def _with_refs[Aimed: BaseModel](action: Aimed, change: Callable[[str], str]) -> Aimed:
    update: dict[str, Any] = {"to": _with_refs(action.to, change)} if isinstance(action, actions.Drag) else {}
    if isinstance(action, actions.Target) and action.ref:
        update["ref"] = change(action.ref)
    return action.model_copy(update=update)


def _in_whole_pixels(key: str, value: Any) -> Any:
    if key == "to":
        return {name: _in_whole_pixels(name, each) for name, each in value.items()}
    if key in ("point", "box"):
        return [max(0, round(each)) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _choices(name: str, targets: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    schema, kind = _plain_schema(name), ACTIONS[name]
    own = {key: value for key, value in schema["properties"].items() if key not in (*_TARGET_KEYS, "action", "expect")}
    own |= {"to": {"anyOf": [_object(each, each) for each in targets]}} if "to" in own else {}
    own |= {"box": _numbers(4)} if "box" in own else {}
    own |= {"expect": {"$ref": "#/$defs/expect"}} if issubclass(kind, actions.OnPage) else {}
    without: list[dict[str, Any]] = [{}] * (
        issubclass(kind, actions.OptionalTarget) or not issubclass(kind, actions.Target)
    )
    for target in targets * issubclass(kind, actions.Target) + without:
        yield _object({"action": {"const": name}} | target | own, [*schema["required"], *target])


def _parameters(name: str) -> Iterator[str]:
    schema, kind = _plain_schema(name), ACTIONS[name]
    if issubclass(kind, actions.Target):
        yield "TARGET?" if issubclass(kind, actions.OptionalTarget) else "TARGET"
    for key, value in schema["properties"].items():
        if key not in (*_TARGET_KEYS, "action", "expect"):
            yield (
                key
                + "?" * (key not in schema["required"])
                + ("=" + "|".join(map(str, value["enum"])) if "enum" in value else "")
            )


@cache
def _plain_schema(name: str) -> dict[str, Any]:
    """Pydantic's schema without references, nulls and annotations, which some engines' grammars refuse."""
    whole = ACTIONS[name].model_json_schema()

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            return plain(whole["$defs"][node["$ref"].rpartition("/")[2]])
        if "anyOf" in node:
            return plain(node["anyOf"][0])
        kept = {key: value for key, value in node.items() if key not in _LEFT_OUT}
        return kept | (
            {"properties": {key: plain(each) for key, each in node["properties"].items()}}
            if "properties" in node
            else {}
        )

    return plain(whole)


def _object(properties: dict[str, Any], required: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def _numbers(count: int) -> dict[str, Any]:
    return {
        "type": "array",
        "items": {"type": "integer", "minimum": 0, "maximum": 99999},
        "minItems": count,
        "maxItems": count,
    }
