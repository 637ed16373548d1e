"""A task file: a goal, where to start, the browser to open, and the agent's settings with the task's own rules."""

import os
from pathlib import Path
from typing import Any

from pydantic import PositiveFloat, RootModel

from pointwright.agent.browser import Browser
from pointwright.agent.screens import Theme, Viewport
from pointwright.agent.secrets import Secret
from pointwright.agent.settings import AgentSettings
from pointwright.config import Settings, load_words, validate
from pointwright.errors import PointwrightError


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

    def open(self, url: str) -> Browser:
        options: dict[str, Any] = {name: getattr(self, name) for name in BrowserSettings.model_fields}
        options["secrets"] = {name: Secret(_from_environment(name), origin) for name, origin in self.secrets.items()}
        options["aliases"] = self.alias_table()
        return Browser.open(url, **{name: value for name, value in options.items() if value is not None})


class Task(BrowserSettings, AgentSettings):
    goal: str | None = None
    url: str | None = None

    @property
    def agent_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in AgentSettings.model_fields}


def _from_environment(name: str) -> str:
    if not os.environ.get(name):
        # The name is not repeated, in case the secret itself was given in its place.
        raise PointwrightError("A secret names an environment variable that is not set. Export it, and give its name.")
    return os.environ[name]
