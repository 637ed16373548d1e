"""Keeps a crawl from changing anything: which links are followed, and which requests leave the browser."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from playwright.async_api import Browser, BrowserContext, WebSocketRoute

from pointwright.agent.requests import DESTROYS, Paused, hold_requests, only_reads, plain_words, words_of

# These may well be views, so a page may load them, but no link is followed whose name or step begins with one.
_MAY_ACT = re.compile(
    r"(?:^|/ )(?:cancel|reset|clear|empty|trash|archive|approve|reject|accept|decline|confirm|toggle|enable|disable"
    r"|activate|publish|unpublish|subscribe|follow|unfollow|vote|upvote|downvote|like|ban|block|restart|reboot|exit"
    r"|shutdown|stop|send|resend|pay|buy|leave|duplicate|restore|impersonate|uninstall|discard|dismiss|close|quit"
    r"|complete|done|finish|mark|add to|\w*nonce|csrf\w*|sesskey|token)\b"
)
# Workers can open sockets that nothing intercepts, so a crawled page gets ones that never start.
_NO_SIDE_CHANNELS = """
window.Worker = class extends EventTarget { postMessage() {} terminate() {} };
for (const name of ["SharedWorker", "WebSocketStream", "WebTransport", "RTCPeerConnection"]) delete window[name];
"""


class Guard:
    """`allowed` holds path patterns that may be sent anything. `asked` are the user's own start pages."""

    def __init__(self, allowed: Sequence[str], asked: Collection[str]) -> None:
        self._allowed = allowed
        self._asked = {url.partition("#")[0] for url in asked}
        self.blocked: Counter[str] = Counter()

    async def watch_browser(self, browser: Browser) -> None:
        async def passes(request: Paused) -> bool:
            if self.permits(request.method, request.url, request.body):
                return True
            self.blocked[f"{request.method} {urlsplit(request.url).path}"] += 1
            return False

        await hold_requests(browser, passes, "http*", "BlockedByClient")

    async def watch_context(self, context: BrowserContext) -> None:
        def leave_unconnected(socket: WebSocketRoute) -> None:
            self.blocked[f"WebSocket {urlsplit(socket.url).path}"] += 1

        await context.route_web_socket(lambda url: not self._is_allowed(url), leave_unconnected)
        await context.add_init_script(_NO_SIDE_CHANNELS)

    def may_follow(self, url: str, names: Sequence[str]) -> bool:
        """`names` are whatever the link is called: its words, its label, its icon's class."""
        words = " / ".join([words_of(url), *map(plain_words, names)])
        return self._is_allowed(url) or not (DESTROYS.search(words) or _MAY_ACT.search(words))

    def permits(self, method: str, url: str, body: bytes) -> bool:
        return self._is_allowed(url) or (method == "GET" and url in self._asked) or only_reads(method, url, body)

    def _is_allowed(self, url: str) -> bool:
        path = urlsplit(url).path
        return any(
            fnmatchcase(path, pattern) or path.startswith(pattern.rstrip("/") + "/") for pattern in self._allowed
        )
