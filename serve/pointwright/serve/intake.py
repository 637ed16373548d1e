"""Meters request bodies as they arrive, so that neither one nor all of them together can fill the memory."""

import asyncio

from starlette.datastructures import Headers

from pointwright.http_guards import App, Message, Receive, Refusal, Scope, Send
from pointwright.serve.limits import MIB, Limits


def busy(seconds: int) -> Refusal:
    return Refusal(429, f"The server's queue is full. Try again in {seconds} s.", {"Retry-After": str(seconds)})


class Intake:
    """The application gets a whole body or none. Its bytes count as held until the response ends."""

    def __init__(self, app: App, limits: Limits) -> None:
        self._app, self._limits = app, limits
        self._held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        size = values = 0
        messages: list[Message] = []

        async def replay() -> Message:
            return messages.pop() if messages else await receive()

        try:
            self._check(int(Headers(scope=scope).get("content-length", 0)), values)
            while not messages or messages[-1].get("more_body"):
                async with asyncio.timeout(self._limits.silence_seconds):
                    messages.append(await receive())
                if messages[-1]["type"] == "http.disconnect":
                    return None
                chunk = messages[-1].get("body", b"")
                size += len(chunk)
                self._held += len(chunk)
                values += sum(chunk.count(mark) for mark in b",[{" if mark in chunk)  # Base64 has none of these.
                self._check(size, values)
                if chunk and self._held > self._limits.held_bytes:
                    raise busy(1)
        except Refusal as refusal:
            await refusal(scope, receive, send)
        except TimeoutError:
            silence = Refusal(408, "The request's body stopped arriving. Send it again.", {"Connection": "close"})
            await silence(scope, receive, send)
        else:
            messages.reverse()
            await self._app(scope, replay, send)
        finally:
            self._held -= size
            messages.clear()
        return None

    def _check(self, size: int, values: int) -> None:
        if size > self._limits.body_bytes:
            raise Refusal(413, f"The request is over {self._limits.body_bytes / MIB:g} MiB. Send a smaller image.")
        if values > self._limits.json_values:
            raise Refusal(413, f"The request has over {self._limits.json_values:,} JSON values. Split it.")
