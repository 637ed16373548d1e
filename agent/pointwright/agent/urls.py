"""Addresses and their origins."""

import re
from urllib.parse import urlsplit

from pointwright.errors import PointwrightError

APP, MCP = "app:", "mcp:"  # With a name, the origin of a native application and of a server of tools.
_DEFAULT_PORTS = {"http": 80, "https": 443}


def origin_of(url: str) -> str:
    """An address that is not on the web, such as a local file's, is an origin of its own."""
    parts = urlsplit(url.removeprefix("blob:"))
    if parts.scheme not in _DEFAULT_PORTS:
        return parts._replace(query="", fragment="").geturl()
    port = "" if parts.port in (None, _DEFAULT_PORTS.get(parts.scheme)) else f":{parts.port}"
    return f"{parts.scheme}://{parts.hostname or ''}{port}"


def web_url(text: str) -> str:
    """An address as people type it, such as localhost:3000, made whole."""
    url = text.strip()
    try:
        if "://" not in url:
            local = urlsplit(f"//{url}")
            url = f"{'http' if local.port or local.hostname in ('localhost', '127.0.0.1') else 'https'}://{url}"
        parts = urlsplit(url)
        if parts.scheme in _DEFAULT_PORTS and parts.hostname and " " not in origin_of(url):
            return parts._replace(path=parts.path or "/").geturl()
    except ValueError:
        pass
    raise PointwrightError(f"{text} is not a web address. Write it like http://localhost:3000.")


def any_url(text: str) -> str:
    """A host that is called app or mcp is told by its port."""
    is_whole = re.match(rf"file:|data:|about:|({APP}|{MCP})(?!\d+(/|$))", text.strip(), re.IGNORECASE)
    return text.strip() if is_whole else web_url(text)
