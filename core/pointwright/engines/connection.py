"""JSON over HTTP, with backoff on the failures that can pass."""

from pathlib import Path
from typing import Any

import httpx2
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from pointwright.errors import EngineError, PointwrightError, first_line

_TIMEOUT = httpx2.Timeout(600, connect=10)  # A large screenshot takes minutes on a CPU.
_PASSING_STATUSES = (429, 500, 502, 503, 504)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Connection:
    def __init__(self, url: str, *, api_key: str | None = None, socket: Path | None = None, attempts: int = 5) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/").removesuffix("/v1")
        try:
            host = httpx2.URL(self.url).host
        except httpx2.InvalidURL:
            raise PointwrightError(f"{url} is not a URL. Write it like http://127.0.0.1:8000.") from None
        self._attempts = attempts
        self._client = httpx2.Client(
            base_url=self.url,
            timeout=_TIMEOUT,
            headers={"Authorization": f"Bearer {api_key}"} if api_key else None,
            transport=httpx2.HTTPTransport(uds=str(socket)) if socket else None,
            trust_env=host not in _LOOPBACK,  # Screenshots for this machine must not go out through a proxy.
        )

    def get(self, path: str, timeout: float = 30) -> Any:
        return self._request("GET", path, timeout=timeout)

    def post(self, path: str, body: object) -> Any:
        return self._request("POST", path, json=body)

    def close(self) -> None:
        self._client.close()

    def _request(self, method: str, path: str, **options: Any) -> Any:
        retrying = Retrying(
            retry=retry_if_exception(_may_pass),
            wait=wait_exponential(multiplier=0.25),
            stop=stop_after_attempt(self._attempts),
            reraise=True,
        )
        try:
            response = retrying(lambda: self._client.request(method, path, **options).raise_for_status())
            return response.json() if response.content else None
        except httpx2.HTTPStatusError as error:
            reason = _stated_reason(error.response)
            if error.response.status_code in (400, 413, 422):
                raise PointwrightError(reason) from None
            raise EngineError(f"{self.url}{path} answered {error.response.status_code}: {reason}") from None
        except httpx2.HTTPError as error:
            raise EngineError(
                f"No answer from {self.url} ({first_line(error)}). Check the address, or start a server "
                "with `pointwright serve`."
            ) from None
        except ValueError:
            raise EngineError(f"{self.url}{path} did not answer in JSON. Check the address.") from None


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, httpx2.HTTPStatusError):
        return error.response.status_code in _PASSING_STATUSES
    return isinstance(error, httpx2.NetworkError | httpx2.TimeoutException | httpx2.RemoteProtocolError)


def _stated_reason(response: httpx2.Response) -> str:
    try:
        return " ".join(response.json()["error"]["message"].split())
    except (ValueError, LookupError, TypeError, AttributeError):
        return f"{response.reason_phrase}. Check that this is a Pointwright server, and read its log."
