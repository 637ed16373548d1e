"""The values that a flow types or selects, and the same flow with other ones."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, unquote_plus

from pointwright.agent.aliases import plain
from pointwright.agent.secrets import PLACEHOLDER
from pointwright.agent.traces.flow import Flow, action_of, reworded, with_action
from pointwright.errors import PointwrightError

_VALUE_KEYS = {"type": "text", "select": "option", "dialog": "text"}
_SHORTEST_IN_A_LABEL = 3  # A quantity of 1 has nothing to do with "Address line 1".
_PREPARING = ("type", "select", "scroll", "hover", "wait")
_WORD = r"[^\W\u2e80-\u9fff\u0e00-\u0e7f]"  # Chinese, Japanese and Thai put no space around a word.


class Field(NamedTuple):
    name: str  # With #1, #2 and so on where several have the same label.
    recorded: str
    steps: tuple[int, ...]


def fields_of(flow: Flow) -> list[Field]:
    found: dict[str, dict[tuple[str | None, str], list[int]]] = defaultdict(lambda: defaultdict(list))
    for step in flow.steps:
        action = action_of(step)
        if (value := action.get(_VALUE_KEYS.get(action["action"], ""))) is not None:
            place = step.targets[0] if step.targets else step.sets_off
            label = bare_label(place.name if place else "") or "field"
            found[label][place.context if place else None, value].append(step.number)
    fields = [
        Field(f"{label} #{number}" if len(own) > 1 else label, value, tuple(steps))
        for label, own in found.items()
        for number, ((_, value), steps) in enumerate(own.items(), 1)
    ]
    return sorted(fields, key=lambda field: field.steps)


def bare_label(name: str) -> str:
    return name.strip().rstrip(" :*\u00a0")


def committing_steps(flow: Flow, fields: Sequence[Field]) -> set[int]:
    """Those that may deliver a row with no write to show for it, as a form that is sent by GET does."""
    first = min(field.steps[0] for field in fields)
    later = (step for step in flow.steps if step.number >= first and action_of(step)["action"] not in _PREPARING)
    return {flow.steps[-1].number, *(step.number for step in later)}


def with_values(flow: Flow, values: Mapping[Field, str]) -> Flow:
    """Where a recorded value shows in a later name, context, expectation or address, the new one does."""
    field_at = {number: field for field in values for number in field.steps}
    follower, steps = Follower(), []
    for step in flow.steps:
        follower.note_address(step.url)
        url, own, expected = follower.in_address(step.url), field_at.get(step.number), action_of(step).get("expect", {})
        reads_back = own is not None and plain(expected.get("value") or "") == plain(own.recorded)
        if reads_back:  # Its own value is never in doubt.
            step = with_action(step, "expect", lambda expect: expect | {"value": None})
        found = reworded(step.model_copy(update={"action": None}), partial(follower.in_text, label=own is not None))
        if own:
            follower.add(own, values[own])
        step = reworded(step.model_copy(update={"targets": [], "sets_off": None}), follower.in_text)
        if own:
            action: dict[str, Any] = action_of(step) | {_VALUE_KEYS[action_of(step)["action"]]: values[own]}
            if reads_back and "value" in expected:
                action["expect"] = action["expect"] | {"value": values[own]}
            step.action = action
        step = with_action(step, "url", follower.in_address)
        step.url, step.led_to = url, follower.in_address(step.led_to)
        step.targets, step.sets_off = found.targets, found.sets_off
        if step.outcome:
            step.outcome = replace(step.outcome, writes=list(map(follower.in_address, step.outcome.writes)))
        steps.append(step)
    return replace(flow, steps=steps)


def aliases_with_values(table: Mapping[str, list[str]], values: Mapping[Field, str]) -> dict[str, list[str]]:
    """From "Added Ada: Ada hinzugefügt" it knows "Bob hinzugefügt"."""
    follower, more = Follower(strict=False), dict(table)
    for field, value in values.items():
        follower.add(field, value)
    for name, others in table.items():
        followed = [follower.in_text(each) for each in (name, *others)]
        # Where the value shows on one side only, the names no longer mean the same.
        changed = [new for new, old in zip(followed, (name, *others), strict=True) if new != old]
        is_a_value = any(plain(each) == plain(field.recorded) for each in (name, *others) for field in values)
        if len(changed) > 1 and not is_a_value:
            more[changed[0]] = [*more.get(changed[0], []), *changed[1:]]
    return more


class Follower:
    """Replaces the recorded values that have been typed so far."""

    def __init__(self, *, strict: bool = True) -> None:
        self._values: dict[str, dict[Field, str]] = defaultdict(dict)
        self._fixed: set[str] = set()  # Parts of paths that were there before they were typed.
        self._strict = strict

    def add(self, field: Field, value: str) -> None:
        if field.recorded.strip() and not PLACEHOLDER.search(field.recorded):
            self._values[plain(field.recorded)][field] = value

    def note_address(self, url: str) -> None:
        self._fixed |= {plain(unquote(part)) for part in url.partition("?")[0].split("/")} - self._values.keys()

    def in_text(self, text: str, *, label: bool = False) -> str:
        spellings = {field.recorded for own in self._values.values() for field in own}
        wanted = sorted((each for each in spellings if len(each) >= _SHORTEST_IN_A_LABEL or not label), key=len)
        if not wanted:
            return text
        whole_words = "|".join(map(_as_whole_words, reversed(wanted)))
        return re.sub(whole_words, lambda match: self._new(match[0], text), text, flags=re.IGNORECASE)

    def in_address(self, url: str) -> str:
        def replaced(match: re.Match[str]) -> str:
            in_query = match[1] == "="
            old = unquote_plus(match[2]) if in_query else unquote(match[2])
            stays = plain(old) not in self._values or (not in_query and (old.isdigit() or plain(old) in self._fixed))
            return match[0] if stays else match[1] + quote(self._new(old, url), safe="")

        return re.sub(r"((?<![:/])/|=)([^/?&#=]+)", replaced, url)

    def _new(self, old: str, text: str) -> str:
        own = {
            field: old if value == field.recorded else value
            for field, value in self._values.get(plain(old), {}).items()
        }
        if len(set(own.values())) > 1 and self._strict:
            names = " and ".join(field.name for field in own)
            raise PointwrightError(
                f'{names} were both recorded as "{old}", so "{text}" could follow either. Record the flow with '
                "different values in them."
            )
        return next(iter(own.values()), old)


def _as_whole_words(value: str) -> str:
    value = value.strip()
    before = f"(?<!{_WORD})" if re.match(_WORD, value) else ""
    after = f"(?!{_WORD})" if re.match(_WORD, value[-1]) else ""
    return before + r"\s+".join(map(re.escape, value.split())) + after
