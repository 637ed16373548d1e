"""A task file: a goal, where to start, the browser or application to open, and the agent's settings and rules."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import PositiveFloat, RootModel, model_validator

from pointwright.agent.screens import Theme, Viewport
from pointwright.agent.secrets import Secret
from pointwright.agent.settings import AgentSettings
from pointwright.agent.surface import Surface
from pointwright.config import Settings, load_words, validate
from pointwright.errors import PointwrightError

if TYPE_CHECKING:
    from pointwright.agent import Browser


class _AliasTable(RootModel[dict[str, str | list[str]]]):
    pass


class BrowserSettings(Settings):
    viewport: Viewport | None = None
    scale: float | None = None
    theme: Theme | None = None
    language: str | None = None
    show: bool | None = None
    timeout: PositiveFloat | None = None
    folder: Path | None = None
    aliases: Path | dict[str, str | list[str]] | None = None  # A file, or the table itself.
    secrets: dict[str, str | None] = {}  # noqa: RUF012  From an environment variable's name to its origin.

    def alias_table(self) -> dict[str, list[str]]:
        table = self.aliases or {}
        if isinstance(table, Path):
            words = load_words(table)
            if not isinstance(words, dict):
                raise PointwrightError(f"{table} holds no aliases. Write lines like `Save: [Speichern, Enregistrer]`.")
            table = validate(_AliasTable, words, str(table)).root
        return {name: [others] if isinstance(others, str) else others for name, others in table.items()}

    def open(self, url: str) -> "Browser":
        from pointwright.agent import Browser

        return Browser.open(url, **self._options())

    def _options(self) -> dict[str, Any]:
        options: dict[str, Any] = {name: getattr(self, name) for name in BrowserSettings.model_fields}
        options["secrets"] = {name: Secret(_from_environment(name), origin) for name, origin in self.secrets.items()}
        options["aliases"] = self.alias_table()
        return {name: value for name, value in options.items() if value is not None}


class Task(BrowserSettings, AgentSettings):
    goal: str | None = None
    url: str | None = None
    app: str | None = None
    input: Literal["accessibility", "physical"] | None = None
    private_display: bool | None = None

    @model_validator(mode="after")
    def _has_one_surface(self) -> Self:
        if self.app and (given := [name for name in ("url", "show", "folder") if getattr(self, name)]):
            raise ValueError(f"`{given[0]}` is for a browser, and `app` names an application. Give one of them")
        if self.url and (self.input or self.private_display):
            raise ValueError("`input` and `private_display` are for an application. Give `app` in place of `url`")
        return self

    def open_surface(self) -> AbstractContextManager[Surface]:
        if not self.app:
            return self.open(self.url or "about:blank")
        from pointwright.agent import Desktop

        own: dict[str, Any] = {"input": self.input or "accessibility", "private_display": bool(self.private_display)}
        options = {name: value for name, value in self._options().items() if name != "show"}
        return Desktop.open(self.app, **own, **options)

    @property
    def agent_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in AgentSettings.model_fields}


def _from_environment(name: str) -> str:
    if not os.environ.get(name):
        # The name is not repeated, in case the secret itself was given in its place.
        raise PointwrightError("A secret names an environment variable that is not set. Export it, and give its name.")
    return os.environ[name]
