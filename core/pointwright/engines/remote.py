"""The engine that asks any server with OpenAI's chat API, and does without the fields that it refuses."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from pointwright.chat import Caller, Chat, Reply, Sampling, images_of
from pointwright.engines.completions import Request, ask, chat_request, gather
from pointwright.engines.connection import Connection, Line, Refused
from pointwright.errors import EngineError, PointwrightError
from pointwright.images import to_data_url, to_png
from pointwright.progress import say

# What a server may refuse, the likeliest first, and what is lost without it.
_DISPENSABLE = {
    "structured_outputs": "answers are not held to the dialect's grammar",
    "stream_options": "streams give no token counts",
    "logprobs": "answers have no confidence",
    "max_tokens": "max_completion_tokens is sent",
    "response_format": "replies are not held to their schema",
    "temperature": "replies are sampled as the server likes",
}


class RemoteEngine:
    def __init__(self, connection: Connection, model_name: str) -> None:
        self.connection = connection
        self._model_name = model_name
        self._refused: set[str] = set()

    def complete(self, chats: Sequence[Chat], sampling: Sampling, caller: Caller | None = None) -> list[Reply]:
        caller = caller or Caller()
        caller.check()
        parts = {
            id(image): {"type": "image_url", "image_url": {"url": to_data_url(to_png(image))}}
            for image in images_of(chats[0])
        }
        requests = [
            chat_request(self._model_name, chat, sampling, lambda image: parts[id(image)], stream=bool(caller.hear))
            for chat in chats
        ]
        return gather([partial(self._ask, request, caller) for request in requests], caller)

    def check(self) -> None:
        self.connection.get("/v1/models")

    def _ask(self, request: Request, caller: Caller, line: Line) -> Reply:
        left_out = set(self._refused)
        while True:
            try:
                reply = ask(self.connection, _without(request, left_out), line, caller)
                break
            except Refused as refusal:
                suspects = [field for field in _DISPENSABLE if field in request and field not in left_out]
                if not suspects:
                    raise
                left_out.add(next((field for field in suspects if field in str(refusal)), suspects[0]))
        # Only an answer shows that the fields were at fault, and not the image or the text.
        for field in left_out - self._refused:
            self._refused.add(field)
            say(f"{self.connection.url} answers only without {field}, so {_DISPENSABLE[field]}.")
        return reply


def model_cards(connection: Connection) -> list[dict[str, Any]]:
    match connection.get("/v1/models"):
        case {"data": [{"id": str()}, *_] as cards}:
            return list(cards)
    raise EngineError(
        f"{connection.url} lists no model. Check the address, or start a server with `pointwright serve`."
    )


def model_name(connection: Connection, wanted: str | None, option: str) -> str:
    names: list[str] = [card["id"] for card in model_cards(connection)]
    if wanted not in names and (wanted or len(names) > 1):
        raise PointwrightError(f"{connection.url} serves {', '.join(names[:8])}. Name one with {option}.")
    return wanted or names[0]


def _without(request: Request, fields: set[str]) -> Request:
    renamed = {"max_completion_tokens": request["max_tokens"]} if "max_tokens" in fields else {}
    return {name: value for name, value in request.items() if name not in fields} | renamed
