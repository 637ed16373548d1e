"""The sites that the user hosts. A task file can send the evaluation nowhere else."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

import httpx2

from pointwright.agent.urls import origin_of, web_url
from pointwright.data.trials import Unjudgeable
from pointwright.errors import PointwrightError, first_line

_PLACEHOLDER = re.compile(r"__([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)*)__")
_SECONDS_TO_ANSWER = 60  # A shop that has just started takes most of this.
_LARGEST_REPLY = 50_000_000
_MOST_REDIRECTS = 5


class Sites:
    def __init__(self, urls: Mapping[str, str]) -> None:
        self._urls = {name.strip("_").upper(): web_url(url).rstrip("/") for name, url in urls.items()}
        if any(urlsplit(url).password for url in self._urls.values()):  # It would be in goals, traces and reports.
            raise PointwrightError("A site's address holds a password. Give an address that needs none.")
        self.origins = sorted({origin_of(url) for url in self._urls.values()})

    def url(self, name: str) -> str:
        if (name := name.upper()) not in self._urls:
            raise Unjudgeable(f"The site {name} was not given. Give its address, as {name}=URL.")
        return self._urls[name]

    def fill(self, value: Any) -> Any:
        """Replaces placeholders such as __SHOPPING__ throughout a JSON value."""
        if isinstance(value, dict):
            return {key: self.fill(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.fill(each) for each in value]
        return _PLACEHOLDER.sub(lambda match: self.url(match[1]), value) if isinstance(value, str) else value

    def owner_of(self, url: str) -> str:
        """The address of the site that a page belongs to."""
        try:
            # A browser ends the host at a backslash, and Python does not.
            origin = origin_of(url.replace("\\", "/"))
        except ValueError:
            raise Unjudgeable(f"{url!r:.100} is not an address. Mend the task.") from None
        owners = [site for site in self._urls.values() if origin_of(site) == origin]
        if not owners:
            raise Unjudgeable(f"The task needs {origin:.100}, which is none of the sites given. Give it as a site.")
        return max(owners, key=lambda site: (url.startswith(site), len(site)))

    def check_up(self, urls: Iterable[str]) -> None:
        for url in urls:
            if (status := self._send("GET", url)[0].status_code) >= 500:
                raise Unjudgeable(f"The site {url} is down: it answers with {status}. Start it again.")

    def fetch(self, url: str, method: str = "GET", **options: Any) -> bytes:
        for _ in range(_MOST_REDIRECTS):
            response, body = self._send(method, url, **options)
            if response.is_success:
                return body
            if options or not response.next_request:  # A password or a token follows no redirect.
                break
            url = str(response.next_request.url)
        raise Missing(f"{url:.200} answers with {response.status_code}. Check that the site is set up whole.")

    def _send(self, method: str, url: str, **options: Any) -> tuple[httpx2.Response, bytes]:
        self.owner_of(url)
        body = bytearray()
        try:
            address = httpx2.URL(url)
            self.owner_of(str(address))
            by_proxy = address.host not in ("localhost", "127.0.0.1", "::1")
            with httpx2.stream(method, address, timeout=_SECONDS_TO_ANSWER, trust_env=by_proxy, **options) as response:
                for piece in response.iter_bytes():
                    body += piece
                    if len(body) > _LARGEST_REPLY:
                        raise Missing(f"{url:.200} is over {_LARGEST_REPLY:,} bytes. Use a smaller file.")
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Unjudgeable(f"The site {origin_of(url)} is down ({first_line(error)}). Start it again.") from None
        return response, bytes(body)


class Missing(Unjudgeable):
    """The site is up, but does not give what was asked for."""
