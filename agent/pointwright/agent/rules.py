"""Allow, ask and deny rules, as users write them."""

import re
from pathlib import Path
from typing import Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import field_validator, model_validator

from pointwright.actions import ACTIONS
from pointwright.agent.aliases import Aliases, fits, plain
from pointwright.agent.urls import APP, MCP, any_url, origin_of
from pointwright.config import Settings, validate
from pointwright.errors import PointwrightError
from pointwright.files import check_format_version, read_json, staged

APPROVALS_FORMAT_VERSION = 1
Ruling = Literal["allow", "ask", "deny"]


class Deed(NamedTuple):
    """An action, or a request that one causes. A request's `action` is `write`, or `navigate` for a page load."""

    action: str
    origin: str
    names: tuple[str, ...] = ()  # Of the elements acted on.
    request: str | None = None  # Such as "POST /orders".


class Rule(Settings):
    """It matches where all of its keys do. `*` stands for any text."""

    action: str | None = None
    origin: str | None = None
    element: str | None = None
    request: str | None = None

    @field_validator("action")
    @classmethod
    def _is_known(cls, action: str | None) -> str | None:
        if action not in (None, "write", *ACTIONS):
            raise ValueError(f"the actions are write, {', '.join(ACTIONS)}")
        return action

    @field_validator("origin")
    @classmethod
    def _is_an_origin(cls, origin: str | None) -> str | None:
        if origin is None or origin == "*":
            return origin
        if not origin.startswith("file:") and origin.split("://")[-1].partition("/")[2]:
            raise ValueError("an origin has no path, and covers all of its pages. Leave the path out")
        try:
            if "*" in origin and not origin.startswith((APP, MCP)):
                whole = origin if "://" in origin else f"https://{origin}"
                return whole if whole.startswith("file:") else "://".join(urlsplit(whole.lower())[:2])
            return origin_of(any_url(origin))
        except PointwrightError:
            raise ValueError("an origin is written like https://example.org or https://*.example.org") from None

    @field_validator("request")
    @classmethod
    def _is_a_request(cls, request: str | None) -> str | None:
        if request is None:
            return None
        match = re.fullmatch(r"\s*(?:([A-Za-z]+|\*)\s+)?([/*][^\s?]*)\s*", request)
        if match is None:
            raise ValueError('a request is written like "POST /orders/*", without a query')
        return f"{(match[1] or '*').upper()} {match[2]}"

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not any(vars(self).values()):
            raise ValueError("a rule needs an action, an origin, an element or a request")
        return self

    @classmethod
    def parse(cls, text: str) -> "Rule":
        """As on a command line: `element=Pay`, a bare origin or request, or a method with a whole address."""
        if whole := re.fullmatch(r"\s*([A-Za-z]+|\*)\s+(https?://[^/\s]+)(/\S*)\s*", text):
            return validate(cls, {"origin": whole[2], "request": f"{whole[1]} {whole[3]}"}, f"The rule {text!r}")
        key, _, value = text.partition("=")
        if key not in cls.model_fields:
            key, value = "request" if re.match(r"\s*(\S+\s+[/*]|\*?/)", text) else "origin", text
            if key == "origin" and not re.search(r"[.:*]|^localhost$", text):
                raise PointwrightError(
                    f'{text!r} is no rule. Write "POST /orders", https://example.org or element={text}.'
                )
        return validate(cls, {key: value}, f"The rule {text!r}")

    def matches(self, deed: Deed, aliases: Aliases) -> bool:
        names = [spelling for name in deed.names for spelling in aliases.spellings(name)]
        return (
            self.action in (None, deed.action)
            and (self.origin is None or fits(self.origin, deed.origin))
            and (self.element is None or any(fits(plain(self.element), name) for name in names))
            and (self.request is None or fits(self.request, deed.request))
        )


class Rules(Settings):
    allow: tuple[Rule, ...] = ()
    ask: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()


class Approvals:
    """What a person answered with "always". With a path, it lasts beyond the run."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._deeds = self._read()

    def __contains__(self, deed: Deed) -> bool:
        return _general(deed) in self._deeds

    def add(self, deed: Deed) -> None:
        self._deeds = list(dict.fromkeys([*self._read(), *self._deeds, _general(deed)]))
        if self._path:
            with staged(self._path) as draft:
                draft.touch(0o600)
                stored = _Stored(format_version=APPROVALS_FORMAT_VERSION, approved=self._deeds)
                draft.write_text(stored.model_dump_json(indent=2), encoding="utf-8")

    def _read(self) -> list[Deed]:
        if self._path is None or not self._path.exists():
            return []
        stored = validate(_Stored, read_json(self._path), str(self._path))
        check_format_version(stored.format_version, APPROVALS_FORMAT_VERSION, self._path)
        return stored.approved


class _Stored(Settings):
    format_version: int
    approved: list[Deed]


def without_ids(text: str) -> str:
    """The same path for another order or customer."""
    return re.sub(r"(?<=/)(\d+|[0-9a-fA-F-]{16,})(?=/|$)", "*", text)


def _general(deed: Deed) -> Deed:
    return deed._replace(request=deed.request and without_ids(deed.request))
