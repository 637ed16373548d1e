"""Engines turn chats into replies: transformers in this process, or a server behind OpenAI's API."""

from collections.abc import Sequence
from typing import Protocol

from pointwright.chat import Caller, Chat, Reply, Sampling


class Engine(Protocol):
    def complete(self, chats: Sequence[Chat], sampling: Sampling, caller: Caller | None = None) -> list[Reply]:
        """One reply a chat. The chats agree up to their last image, and images are already fitted.

        Once the caller is gone, the work stops with `Cancelled`.
        """

    def check(self) -> None:
        """Raise `EngineError` if the engine can no longer answer."""
