"""The MCP servers that a task names, in the keys that other agents' configs use."""

import os
import re
from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import Field, PositiveFloat, model_validator

from pointwright.agent.secrets import Secret, Secrets
from pointwright.config import Settings
from pointwright.errors import PointwrightError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
ServerName = Annotated[str, Field(pattern=r"^[A-Za-z][\w-]{0,39}$")]


class ToolServer(Settings):
    command: str | None = None
    args: tuple[Annotated[str, Field(coerce_numbers_to_str=True)], ...] = ()
    env: dict[str, Annotated[str, Field(coerce_numbers_to_str=True)]] = Field({}, repr=False)
    url: str | None = None
    headers: dict[str, str] = Field({}, repr=False)
    tools: tuple[str, ...] = ("*",)
    timeout: PositiveFloat = 60

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url) or (self.headers if self.command else self.args or self.env):
            raise ValueError("an MCP server has a `command` with `args` and `env`, or a `url` with `headers`")
        return self


def expanded(text: str) -> str:
    """${NAME} stands for an environment variable, so that no key need be in a file."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise PointwrightError(f"An MCP server's settings name ${{{match[1]}}}, which is not set. Export it.")
        return os.environ[match[1]]

    return _VARIABLE.sub(value, text)


def keys_of(servers: Iterable[ToolServer]) -> Secrets:
    """What variables put into environments, headers and addresses. A server's errors often repeat it."""
    texts = [text for each in servers for text in (*each.env.values(), *each.headers.values(), each.url or "")]
    return Secrets({name: Secret(os.environ.get(name, "")) for name in _VARIABLE.findall(" ".join(texts))})
