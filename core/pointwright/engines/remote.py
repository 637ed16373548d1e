"""The engine that asks a server through OpenAI's chat API, with vLLM's extension for grammars."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pointwright.chat import Caller, Chat, Reply, Sampling, Token, as_dicts, images_of
from pointwright.engines.connection import Connection
from pointwright.images import to_data_url, to_png

_REQUESTS_AT_ONCE = 16


class RemoteEngine:
    def __init__(self, connection: Connection, model_name: str) -> None:
        self.connection = connection
        self._model_name = model_name

    def requests(self, chats: Sequence[Chat], sampling: Sampling) -> list[dict[str, Any]]:
        urls = {id(image): to_data_url(to_png(image)) for image in images_of(chats[0])}
        settings = {
            "model": self._model_name,
            "max_completion_tokens": sampling.max_tokens,
            "temperature": sampling.temperature,
            "logprobs": True,
        } | ({"structured_outputs": {"regex": sampling.regex}} if sampling.regex else {})
        return [
            settings
            | {"messages": as_dicts(chat, lambda image: {"type": "image_url", "image_url": {"url": urls[id(image)]}})}
            for chat in chats
        ]

    def complete(self, chats: Sequence[Chat], sampling: Sampling, caller: Caller | None = None) -> list[Reply]:
        first, *others = self.requests(chats, sampling)
        # The first goes alone, so that the others find the screenshot in the server's prefix cache.
        replies = [self._ask(first)]
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            return replies + list(pool.map(self._ask, others))

    def check(self) -> None:
        self.connection.get("/v1/models")

    def _ask(self, request: dict[str, Any]) -> Reply:
        return read_completion(self.connection.post("/v1/chat/completions", request))


def read_completion(completion: dict[str, Any]) -> Reply:
    choice = completion["choices"][0]
    return Reply(
        text=choice["message"]["content"] or "",
        tokens=[Token(token["token"], token["logprob"]) for token in choice["logprobs"]["content"]],
        prompt_tokens=completion["usage"]["prompt_tokens"],
        cut_off=choice["finish_reason"] == "length",
    )
