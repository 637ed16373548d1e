"""OpenAI's chat completion, whole or as server-sent events."""

import asyncio
import json
import logging
import time
import uuid
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from typing import Any, Literal

from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from pointwright.chat import Hear, Reply, Token
from pointwright.serve.chat_api import ChatRequest
from pointwright.serve.failures import as_refusal

_LEAST_LOGPROB = -9999.0  # OpenAI's stand-in for minus infinity, which JSON lacks.


class TokenLogprob(BaseModel):
    token: str
    logprob: float
    bytes: list[int]
    top_logprobs: list[Any]


class Logprobs(BaseModel):
    content: list[TokenLogprob]


class AssistantMessage(BaseModel):
    role: Literal["assistant"]
    content: str


class Choice(BaseModel):
    index: int
    message: AssistantMessage
    logprobs: Logprobs | None
    finish_reason: Literal["stop", "length"]


class Usage(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class Completion(BaseModel):
    id: str
    object: Literal["chat.completion"]
    created: int
    model: str
    choices: list[Choice]
    usage: Usage


class CompletionWriter:
    def __init__(self, request: ChatRequest, model_name: str) -> None:
        self._with_logprobs, self._with_usage = request.logprobs, request.wants_usage
        self._head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model_name}

    def whole(self, reply: Reply) -> Completion:
        choice = self._choice(reply.tokens, _finish_reason(reply), message={"role": "assistant", "content": reply.text})
        return Completion.model_validate(
            self._head | {"object": "chat.completion", "choices": [choice], "usage": _usage(reply)}
        )

    async def stream(self, ask: Callable[[Hear], Coroutine[None, None, Reply]]) -> StreamingResponse:
        """Waits for the first piece, so that a failure before it still has a status of its own."""
        loop = asyncio.get_running_loop()
        pieces: asyncio.Queue[tuple[str, Sequence[Token]] | None] = asyncio.Queue()

        def hear(text: str, tokens: Sequence[Token]) -> None:
            loop.call_soon_threadsafe(pieces.put_nowait, (text, tokens))

        def end(task: asyncio.Task[Reply]) -> None:
            pieces.put_nowait(None)
            if not task.cancelled():
                task.exception()  # Marks it as seen: after a hang-up nobody else looks.

        asking = loop.create_task(ask(hear))
        asking.add_done_callback(end)
        if (first := await pieces.get()) is None:
            asking.result()

        async def events() -> AsyncIterator[str]:
            yield self._event([self._choice([], None, delta={"role": "assistant", "content": ""})])
            piece = first
            while piece is not None:
                text, tokens = piece
                if text or (tokens and self._with_logprobs):
                    yield self._event([self._choice(tokens, None, delta={"content": text})])
                piece = await pieces.get()
            if error := asking.exception():
                refusal = as_refusal(error)
                if refusal.status == 500:
                    logging.getLogger("uvicorn.error").error("A stream failed.", exc_info=error)
                yield f"data: {refusal.body}\n\n"
                return
            yield self._event([self._choice([], _finish_reason(asking.result()), delta={})])
            if self._with_usage:
                yield self._event([], _usage(asking.result()))
            yield "data: [DONE]\n\n"

        unbuffered = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(events(), headers=unbuffered, media_type="text/event-stream")

    def _event(self, choices: list[dict[str, Any]], usage: dict[str, int] | None = None) -> str:
        chunk = self._head | {"object": "chat.completion.chunk", "choices": choices}
        return f"data: {json.dumps(chunk | {'usage': usage} if self._with_usage else chunk)}\n\n"

    def _choice(self, tokens: Sequence[Token], finish_reason: str | None, **content: object) -> dict[str, Any]:
        entries = [
            {"token": text, "logprob": max(logprob, _LEAST_LOGPROB), "bytes": list(text.encode()), "top_logprobs": []}
            for text, logprob in tokens
        ]
        logprobs = {"content": entries} if self._with_logprobs else None
        return {"index": 0, **content, "logprobs": logprobs, "finish_reason": finish_reason}


def _finish_reason(reply: Reply) -> str:
    return "length" if reply.cut_off else "stop"


def _usage(reply: Reply) -> dict[str, int]:
    prompt, completion = reply.prompt_tokens, len(reply.tokens)
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
