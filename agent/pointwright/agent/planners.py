"""The model that decides. It is the grounder's own, or any behind OpenAI's chat API."""

from typing import Protocol

from pointwright.chat import Chat, Reply, Sampling
from pointwright.engines.connection import Connection
from pointwright.engines.remote import RemoteEngine, model_name

PLANNER_KEY_VARIABLE = "POINTWRIGHT_PLANNER_KEY"


class Planner(Protocol):
    @property
    def name(self) -> str: ...

    def chat(self, chat: Chat, sampling: Sampling) -> Reply: ...


class RemotePlanner:
    key_variable, model_option = PLANNER_KEY_VARIABLE, "--planner-model"

    def __init__(self, url: str, model: str | None = None, api_key: str | None = None) -> None:
        """The key defaults to POINTWRIGHT_PLANNER_KEY. The gateway's key is never sent here."""
        connection = Connection(url, api_key=api_key, key_variable=self.key_variable)
        self.name = model or model_name(connection, None, self.model_option)
        self._engine = RemoteEngine(connection, self.name)

    def chat(self, chat: Chat, sampling: Sampling) -> Reply:
        return self._engine.complete([chat], sampling)[0]
