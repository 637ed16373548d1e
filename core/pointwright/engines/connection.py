"""JSON and event streams over HTTP, with backoff on the failures that can pass."""

import json
import os
import re
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from threading import Event
from typing import Any, Literal

import httpx2
from tenacity import RetryCallState, Retrying, retry_if_exception

from pointwright.errors import Cancelled, EngineError, PointwrightError, first_line
from pointwright.http_guards import KEY_VARIABLE
from pointwright.progress import say

_TIMEOUT = httpx2.Timeout(600, connect=10)  # A large screenshot takes minutes on a CPU.
_QUEUE_SECONDS = 1800
_ATTEMPTS_ON_503 = 3  # A dead engine does not come back.
_PASSING_STATUSES = (429, 500, 502, 503, 504)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_LONGEST_REASON = 400  # Some servers quote the whole request.


class Refused(PointwrightError):
    """The server finds fault with the request, so sending it again would not help."""


class Line:
    """The requests of one piece of work, which another thread can cut off."""

    def __init__(self) -> None:
        self._cut = Event()
        self._sockets: list[socket.socket] = []

    def cut(self) -> None:
        self._cut.set()
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)  # Closing would not wake a thread that waits for the reply.

    def pause(self, seconds: float = 0) -> None:
        if self._cut.wait(seconds):
            raise Cancelled

    def trace(self, event: str, info: Mapping[str, Any]) -> None:
        if event.endswith((".connect_tcp.complete", ".connect_unix_socket.complete", ".start_tls.complete")):
            self._sockets.append(info["return_value"].get_extra_info("socket"))
            if self._cut.is_set():
                self.cut()


class Connection:
    def __init__(
        self,
        url: str,
        *,
        api_key: str | None = None,
        socket: Path | None = None,
        attempts: int = 5,
        key_variable: str = KEY_VARIABLE,
    ) -> None:
        """The key defaults to POINTWRIGHT_API_KEY, except on a socket, which is our own vLLM's."""
        self._address = _parse(url)
        self.url = str(self._address.copy_with(userinfo=b"", query=None)).rstrip("/")
        self._key = (os.environ.get(key_variable, "") if api_key is None and not socket else api_key or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise PointwrightError(f"The API key holds a character that cannot be sent. Check {key_variable}.")
        self._attempts, self._key_variable = attempts, key_variable
        self._said_busy = False
        limits = httpx2.Limits(max_connections=None)
        self._client = httpx2.Client(
            timeout=_TIMEOUT,
            # With a connection of its own, a request can be cut off alone.
            headers={"Connection": "close"} | ({"Authorization": f"Bearer {self._key}"} if self._key else {}),
            limits=limits,
            transport=httpx2.HTTPTransport(uds=str(socket), limits=limits) if socket else None,
            # Screenshots for this machine must not go out through a proxy.
            trust_env=self._address.host not in _LOOPBACK,
        )

    def get(self, path: str, timeout: float = 30) -> Any:
        with self._response("GET", path, Line(), timeout=timeout) as response:
            return response.json() if response.content else None

    def post(self, path: str, body: object, line: Line | None = None, headers: Mapping[str, str] | None = None) -> Any:
        with self._response("POST", path, line or Line(), json=body, headers=headers) as response:
            return response.json() if response.content else None

    def events(self, path: str, body: object, line: Line, headers: Mapping[str, str] | None = None) -> Iterator[Any]:
        """The JSON values of a stream. A server that does not stream gives its whole answer as one."""
        with self._response("POST", path, line, stream=True, json=body, headers=headers) as response:
            if "text/event-stream" not in response.headers.get("Content-Type", ""):
                yield json.loads(response.read())
                return
            for event in httpx2.EventSource(response):
                if event.data == "[DONE]":
                    return
                if event.data:
                    yield event.json()

    def status(self, path: str, timeout: float) -> int | Literal["slow", "unreachable"]:
        """One try, for a health check."""
        try:
            return self._client.get(self.url + path, timeout=timeout).status_code
        except httpx2.TimeoutException:
            return "slow"
        except httpx2.HTTPError:
            return "unreachable"

    def reason_in(self, body: object) -> str | None:
        """What an error's body says, in one line that never holds the key."""
        match body:
            case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)}:
                pass
            case {"detail": [{"loc": place, "msg": str(text)}, *_]}:
                text = f"{place}: {text}"
            case {"detail": str(text)}:
                pass
            case _:
                return None
        return " ".join((text.replace(self._key, "[key]") if self._key else text).split())[:_LONGEST_REASON]

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _response(
        self, method: str, path: str, line: Line, *, stream: bool = False, **options: Any
    ) -> Iterator[httpx2.Response]:
        root = self._address.path.rstrip("/")
        if re.search(r"/v\d+(alpha|beta)?\d*(/|$)", root):  # As /v1beta/openai, it names the API's version itself.
            path = path.removeprefix("/v1")
        url = self._address.copy_with(path=root + path)
        request = self._client.build_request(method, url, extensions={"trace": line.trace}, **options)

        def send() -> httpx2.Response:
            line.pause()
            response = self._client.send(request, stream=stream)
            if not response.is_success:
                response.read()
            return response.raise_for_status()

        patience = _Patience(self._attempts)
        retrying = Retrying(
            retry=retry_if_exception(_may_pass),
            wait=patience.wait,
            stop=patience.is_spent,
            before_sleep=self._say_if_busy,
            sleep=line.pause,
            reraise=True,
        )
        try:
            with closing(retrying(send)) as response:
                yield response
        except httpx2.HTTPStatusError as error:
            raise self._explain(error.response, path) from None
        except httpx2.HTTPError as error:
            line.pause()
            raise EngineError(
                f"No answer from {self.url} ({first_line(error)}). Check the address, or start a server "
                "with `pointwright serve`."
            ) from None
        except ValueError:
            raise EngineError(f"{self.url}{path} did not answer in JSON. Check the address.") from None

    def _explain(self, response: httpx2.Response, path: str) -> PointwrightError:
        status, reason = response.status_code, None
        if status == 401:
            cause = "does not accept the API key" if self._key else "needs an API key"
            return EngineError(f"{self.url} {cause} (401). Set {self._key_variable} to the server's key.")
        with suppress(ValueError):
            reason = self.reason_in(response.json())
        reason = reason or f"{response.reason_phrase}. Check the address, and read the server's log."
        if status in (400, 413, 422):
            return Refused(reason)
        return EngineError(f"{self.url}{path} answered {status}: {reason}")

    def _say_if_busy(self, state: RetryCallState) -> None:
        if _status(state) == 429 and state.idle_for > 5 and not self._said_busy:
            self._said_busy = True
            say(f"{self.url} is busy. Waiting for up to {_QUEUE_SECONDS // 60} minutes a request.")


class _Patience:
    """A busy queue is no failure, so a 429 uses up time and not attempts."""

    def __init__(self, attempts: int) -> None:
        self._attempts = attempts
        self._failures = 0

    def wait(self, state: RetryCallState) -> float:
        if _status(state) != 429:
            self._failures += 1
            return 0.25 * 2.0 ** (self._failures - 1)
        return _retry_after(state) or min(0.25 * state.attempt_number, 5)

    def is_spent(self, state: RetryCallState) -> bool:
        if _status(state) == 429:
            return self._attempts == 1 or state.idle_for + state.upcoming_sleep > _QUEUE_SECONDS
        return self._failures >= min(self._attempts, _ATTEMPTS_ON_503 if _status(state) == 503 else self._attempts)


def _parse(url: str) -> httpx2.URL:
    """The server's root, from that or from the base URL or the chat route that OpenAI's clients take."""
    with suppress(httpx2.InvalidURL):
        address = httpx2.URL(url.strip() if "://" in url else f"http://{url.strip()}")
        if address.scheme in ("http", "https") and address.host:
            return address.copy_with(path=re.sub(r"(/v1)?(/chat/completions)?/*$", "", address.path, count=1))
    raise PointwrightError(f"{url} is not a URL. Write it like http://127.0.0.1:8000.")


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, httpx2.HTTPStatusError):
        return error.response.status_code in _PASSING_STATUSES
    return isinstance(error, httpx2.NetworkError | httpx2.TimeoutException | httpx2.RemoteProtocolError)


def _last_response(state: RetryCallState) -> httpx2.Response | None:
    error = state.outcome.exception() if state.outcome else None
    return error.response if isinstance(error, httpx2.HTTPStatusError) else None


def _status(state: RetryCallState) -> int | None:
    response = _last_response(state)
    return response.status_code if response is not None else None


def _retry_after(state: RetryCallState) -> float:
    """The header gives seconds or a date. Zero if it gives neither."""
    response = _last_response(state)
    stated = response.headers.get("Retry-After", "") if response is not None else ""
    with suppress(ValueError):
        return max(0, float(stated))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(stated).timestamp() - time.time())
    return 0
