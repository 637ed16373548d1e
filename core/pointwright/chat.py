"""What an engine is asked and what it replies, in no model's own format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Literal, NamedTuple

from PIL.Image import Image

from pointwright.errors import Cancelled

MAX_IMAGES = 8  # In one chat.
Role = Literal["system", "user", "assistant"]


class Message(NamedTuple):
    role: Role
    parts: Sequence[str | Image]


Chat = Sequence[Message]


@dataclass(frozen=True)
class Sampling:
    max_tokens: int
    temperature: float = 0.0
    regex: str | None = None  # The whole reply must match it.
    json_schema: Mapping[str, Any] | None = None  # Or it must be JSON of this shape.
    top_p: float = 1.0
    seed: int | None = None


class Token(NamedTuple):
    text: str
    logprob: float


Hear = Callable[[str, Sequence[Token]], None]


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: Sequence[Token]  # Empty from a server that gives no log-probabilities.
    prompt_tokens: int
    cut_off: bool  # It reached `max_tokens` before its end.


@dataclass(frozen=True)
class Caller:
    """Whoever waits for an engine. One with `hear` asks a single chat, and gets its reply piece by piece as well."""

    gone: Event = field(default_factory=Event)
    hear: Hear | None = None

    def check(self) -> None:
        if self.gone.is_set():
            raise Cancelled


def images_of(chat: Chat) -> list[Image]:
    return [part for message in chat for part in message.parts if isinstance(part, Image)]


def as_dicts(chat: Chat, image_part: Callable[[Image], dict[str, Any]]) -> list[dict[str, Any]]:
    """The message list that chat templates and OpenAI's API share. They differ in how images are written."""
    return [
        {
            "role": role,
            "content": [
                {"type": "text", "text": part} if isinstance(part, str) else image_part(part) for part in parts
            ],
        }
        for role, parts in chat
    ]
