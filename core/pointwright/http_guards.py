"""Who may reach a local HTTP server, as plain ASGI: the Host and Origin headers, and the API key."""

import base64
import hashlib
import hmac
import ipaddress
import json
import os
import re
import socket
from collections.abc import Awaitable, Callable, Collection, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import Any

from pointwright.errors import PointwrightError

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

KEY_VARIABLE = "POINTWRIGHT_API_KEY"
_AUTHORITY = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+))(?::[0-9]{1,5})?")
_CHALLENGE = {"www-authenticate": 'Basic realm="Pointwright"'}  # It makes a browser ask for the key.


@dataclass(frozen=True)
class Access:
    """Without a key, only this machine may ask."""

    api_key: str | None = field(default=None, repr=False)
    host_names: Collection[str] = ()  # Further names that the server is reached by, such as a proxy's.

    def __post_init__(self) -> None:
        if self.api_key is not None and not re.fullmatch(r"[!-~]+", self.api_key):
            raise PointwrightError(f"{KEY_VARIABLE} cannot be sent in a header. Use ASCII, without spaces.")
        for name in self.host_names:
            if _host_name(name.lower()) != name.lower():
                raise PointwrightError(f"{name!r} is not a host name. Write it like gpu.example.org, without a port.")
            self._require_key(f"Answering to {name}")

    @classmethod
    def from_environment(cls, host_names: Collection[str] = ()) -> "Access":
        return cls(os.environ.get(KEY_VARIABLE, "").strip() or None, host_names)

    def check_address(self, address: str) -> None:
        """Call it before listening there."""
        if not _is_loopback(address):
            self._require_key(f"Listening on {address}")

    def _require_key(self, action: str) -> None:
        if self.api_key is None:
            raise PointwrightError(
                f"{action} lets other machines in, which needs an API key. "
                f"Run `export {KEY_VARIABLE}=$(openssl rand -hex 24)` first, or use an SSH tunnel."
            )


class Refusal(PointwrightError):
    """A request that is turned away with a status of its own."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, dict(headers or {})

    @property
    def body(self) -> str:
        return json.dumps({"error": {"message": str(self).encode(errors="replace").decode(), "code": self.status}})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = self.body.encode()
        headers = {"content-type": "application/json", "content-length": str(len(body))} | self.headers
        encoded = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": self.status, "headers": encoded})
        await send({"type": "http.response.body", "body": body})


class Guard:
    """Keeps out web pages that the user happens to visit and, given a key, everyone who lacks it."""

    def __init__(self, app: App, access: Access, keyless_paths: Collection[str] = ()) -> None:
        self._app, self._key, self._keyless_paths = app, access.api_key, keyless_paths
        self._names = {name.lower() for name in access.host_names}
        self._machine = socket.gethostname().lower().partition(".")[0]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(scope)
        if refusal and scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Refusal | None:
        host, origin = _header(scope, b"host").lower(), _header(scope, b"origin").lower()
        if not self._is_ours(_host_name(host)):
            return Refusal(400, "The Host header names another machine. Use the server's address, or --allow-host.")
        # The port counts here: a page on another port of this machine is another program's.
        page = origin.partition("://")[2]
        if origin and page != host and page not in self._names:
            return Refusal(403, "The Origin header names another site. Call the server from a program instead.")
        offered = _offered_key(_header(scope, b"authorization"))
        if self._key and scope["path"] not in self._keyless_paths and not _same(offered, self._key.encode()):
            remedy = f"Send it as `Authorization: Bearer KEY`; Pointwright's clients read {KEY_VARIABLE}."
            return Refusal(401, f"The API key is {'wrong' if offered else 'missing'}. {remedy}", _CHALLENGE)
        return None

    def _is_ours(self, name: str) -> bool:
        """On any port, since a tunnel has its own. Only a name can be rebound to us by a stranger's DNS."""
        if name == "localhost" or _is_loopback(name):
            return True
        # The machine's name counts in any domain. That needs no look-up, and the key still stands behind it.
        known = _address(name) is not None or name in self._names or name.partition(".")[0] == self._machine
        return known and self._key is not None


def _header(scope: Scope, name: bytes) -> str:
    """A repeated header is joined, and so matches nothing."""
    return b",".join(value for key, value in scope["headers"] if key == name).decode("latin-1")


def _host_name(authority: str) -> str:
    match = _AUTHORITY.fullmatch(authority)
    return match["ipv6"] or match["name"] if match else ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address is not None and address.is_loopback


def _offered_key(authorization: str) -> bytes:
    """A bearer token, or the password of Basic with any user name."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


def _same(offered: bytes, key: bytes) -> bool:
    # Hashed first, so that the time does not tell the key's length either.
    return hmac.compare_digest(hashlib.sha256(offered).digest(), hashlib.sha256(key).digest())
