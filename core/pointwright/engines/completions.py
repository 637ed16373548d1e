"""OpenAI's chat completions from the client's side: the request, the reply, and many of them at once."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

from PIL.Image import Image
from pydantic import BaseModel, Field, ValidationError

from pointwright.chat import Caller, Chat, Reply, Sampling, Token, as_dicts
from pointwright.engines.connection import Connection, Line
from pointwright.errors import EngineError

Request = dict[str, Any]

_PATH = "/v1/chat/completions"
_REQUESTS_AT_ONCE = 32
_SECONDS_BETWEEN_CHECKS = 0.05


class BrokeOff(EngineError):
    """A stream failed before it gave any text, so asking again repeats nothing."""


class _Text(BaseModel):
    content: str | None = None


class _Logprob(BaseModel):
    token: str
    logprob: float = Field(allow_inf_nan=False)


class _Logprobs(BaseModel):
    content: list[_Logprob] | None = None


class _Choice(BaseModel):
    message: _Text | None = None
    delta: _Text | None = None
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None


class _Piece(BaseModel):
    """A whole completion, or a chunk of a stream."""

    choices: list[_Choice]
    usage: _Usage | None = None


def chat_request(
    model_name: str, chat: Chat, sampling: Sampling, image_part: Callable[[Image], dict[str, Any]], *, stream: bool
) -> Request:
    request: Request = {
        "model": model_name,
        "messages": as_dicts(chat, image_part),
        "max_tokens": sampling.max_tokens,  # More servers know it than its newer name.
        "temperature": sampling.temperature,
        "logprobs": True,
    }
    if sampling.temperature:
        request["top_p"] = sampling.top_p
    if sampling.seed is not None:
        request["seed"] = sampling.seed
    if sampling.regex:
        request["structured_outputs"] = {"regex": sampling.regex}
    elif sampling.json_schema is not None:
        shape = {"name": "reply", "schema": dict(sampling.json_schema)}
        request["response_format"] = {"type": "json_schema", "json_schema": shape}
    if stream:
        request |= {"stream": True, "stream_options": {"include_usage": True}}
    return request


def ask(
    connection: Connection, request: Request, line: Line, caller: Caller, headers: Mapping[str, str] | None = None
) -> Reply:
    """Without usage in the answer, `prompt_tokens` is 0."""
    reply, whole = Reply("", [], 0, cut_off=False), False
    bodies = (
        connection.events(_PATH, request, line, headers)
        if caller.hear
        else [connection.post(_PATH, request, line, headers)]
    )
    for body in bodies:
        piece = _read(connection, body, EngineError if reply.text or reply.tokens else BrokeOff)
        if piece.usage and piece.usage.prompt_tokens:
            reply = replace(reply, prompt_tokens=piece.usage.prompt_tokens)
        for choice in piece.choices[:1]:
            if choice.finish_reason in ("abort", "error"):
                raise EngineError(f"{connection.url} gave up on the reply. Read the server's log.")
            said = choice.message or choice.delta
            text = (said and said.content) or ""
            tokens = [Token(each.token, each.logprob) for each in (choice.logprobs and choice.logprobs.content) or ()]
            reply = Reply(
                reply.text + text,
                [*reply.tokens, *tokens],
                reply.prompt_tokens,
                reply.cut_off or choice.finish_reason == "length",
            )
            whole = whole or bool(choice.message or (caller.hear and choice.finish_reason))
            if caller.hear and (text or tokens):
                caller.hear(text, tokens)
    if not whole:
        line.pause()
        raise EngineError(f"{connection.url} gave no whole reply. Read the server's log.")
    return reply


def gather(questions: Sequence[Callable[[Line], Reply]], caller: Caller) -> list[Reply]:
    """The first goes alone, so that the others find the screenshot in the server's caches.

    Once one fails or the caller is gone, the open requests are closed, which makes a server drop them.
    """
    line, pool = Line(), ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    replies: list[Reply] = []
    try:
        for batch in (questions[:1], questions[1:]):
            caller.check()
            futures = [pool.submit(question, line) for question in batch]
            waiting = set(futures)
            while waiting:
                done, waiting = wait(waiting, _SECONDS_BETWEEN_CHECKS, FIRST_EXCEPTION)
                caller.check()
                for future in done:
                    future.result()
            replies += [future.result() for future in futures]
    finally:
        line.cut()
        pool.shutdown(cancel_futures=True)
    return replies


def _read(connection: Connection, body: object, failure: type[EngineError]) -> _Piece:
    try:
        return _Piece.model_validate(body)
    except ValidationError as error:
        if reason := connection.reason_in(body):
            raise failure(f"{connection.url} failed: {reason}") from None
        fault = error.errors()[0]
        raise EngineError(
            f"{connection.url} did not answer with a chat completion ({'.'.join(map(str, fault['loc'])) or 'body'}: "
            f"{fault['msg']}). Check the address, and read the server's log."
        ) from None
