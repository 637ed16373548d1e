"""Values that a model may use and never see. It writes {{secret:NAME}}, which is filled in on one origin only."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, quote_plus

from pointwright.agent.outcome import Refusal
from pointwright.agent.urls import any_url, origin_of

PLACEHOLDER = re.compile(r"\{\{secret:([\w.-]+)\}\}")
_SHORTEST_HIDDEN = 3  # Hiding every "a" on a page would show the secret rather than keep it.


@dataclass(frozen=True)
class Secret:
    value: str = field(repr=False)
    origin: str | None = None  # None is the origin that the surface was opened at.


def placeholder(name: str) -> str:
    return f"{{{{secret:{name}}}}}"


class Secrets:
    def __init__(self, known: Mapping[str, Secret]) -> None:
        self._known = dict(known)
        self._index()

    @classmethod
    def at(cls, start: str, given: Mapping[str, str | Secret]) -> "Secrets":
        """One without an origin is for the start's."""
        secrets = {name: each if isinstance(each, Secret) else Secret(each) for name, each in given.items()}
        return cls(
            {name: Secret(each.value, origin_of(any_url(each.origin or start))) for name, each in secrets.items()}
        )

    def names(self, origin: str | None = None) -> list[str]:
        return [name for name, secret in self._known.items() if origin in (None, secret.origin)]

    def learn(self, text: str, origin: str) -> str:
        """For a password that was typed as it is. Returns what stands for it from now on."""
        if not text or PLACEHOLDER.search(text):
            return text
        secret = Secret(text, origin)
        name = next((name for name, known in self._known.items() if known == secret), f"typed-{len(self._known) + 1}")
        self._known[name] = secret
        self._index()
        return placeholder(name)

    def fill(self, text: str, origin: str) -> str:
        def value(match: re.Match[str]) -> str:
            secret = self._known.get(match[1])
            if secret is None:
                raise Refusal(
                    "BAD_ACTION", f"There is no secret {match[1]}. Known: {', '.join(self._known) or 'none'}."
                )
            if secret.origin != origin:
                raise Refusal("DENIED", f"The secret {match[1]} is for {secret.origin}, and this field is on {origin}.")
            return secret.value

        return PLACEHOLDER.sub(value, text)

    def restore(self, hidden: str) -> str:
        """For our own use of an address that holds one, such as a tenant's name in its host."""
        return PLACEHOLDER.sub(
            lambda match: self._known[match[1]].value if match[1] in self._known else match[0], hidden
        )

    def shown_in(self, text: str) -> list[str]:
        return [secret.value for name in self._found(text) if (secret := self._known[name])]

    def hide[Value](self, value: Value) -> Value:
        """In text, or anywhere in lists and dicts of it."""
        hidden: Any = value
        if self._pattern and isinstance(value, str):
            hidden = self._pattern.sub(lambda match: self._replacement(match[0]), value)
        elif self._pattern and isinstance(value, list | tuple):
            hidden = [self.hide(each) for each in value]
        elif self._pattern and isinstance(value, dict):
            hidden = {key: self.hide(each) for key, each in value.items()}
        result: Value = hidden
        return result

    def _found(self, text: str) -> set[str]:
        found = self._pattern.findall(text) if self._pattern else []
        return {self._name_of[spelling] for spelling in found if spelling in self._name_of}

    def _replacement(self, spelling: str) -> str:
        return placeholder(self._name_of[spelling]) if spelling in self._name_of else spelling

    def _index(self) -> None:
        self._name_of = {
            spelling: name
            for name, secret in self._known.items()
            for spelling in _spellings(secret.value)
            if len(spelling) >= _SHORTEST_HIDDEN
        }
        # Placeholders match too, and stay, or a password such as "secret" would be found inside them.
        spellings = sorted([*self._name_of, *map(placeholder, self._known)], key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, spellings))) if self._name_of else None


def _spellings(value: str) -> set[str]:
    """As it shows in text, in addresses and in JSON."""
    value = value.encode(errors="replace").decode()
    in_addresses = {quote(value, safe=""), quote(value, safe="!*'()"), quote_plus(value, safe="*").replace("~", "%7E")}
    return {
        value,
        " ".join(value.split()),
        json.dumps(value)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
    } | in_addresses
