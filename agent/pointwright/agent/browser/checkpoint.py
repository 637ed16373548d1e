"""Every request and socket message passes here, so that a write is known and can be held back however it came about."""

import asyncio
import re
import time
from contextlib import suppress

from anyio import to_thread
from playwright.async_api import Browser, BrowserContext, Error, WebSocketRoute

from pointwright.agent.browser.traffic import Traffic
from pointwright.agent.requests import Paused, hold_requests, only_reads
from pointwright.agent.surface import Gate, Request

# A bare word, Socket.IO's digits, or the JSON of Phoenix, SignalR and the like with nothing else in it.
_HEARTBEAT = re.compile(
    r'\d{0,2}|"?(ping|pong|heartbeat)"?|\{\s*"(type|event|op)":\s*("(ping|pong|heartbeat)"|6)\s*\}\x1e?'
    r'|\[null,"\d+","phoenix","heartbeat",\{\}\]',
    re.IGNORECASE,
)
_SECONDS_FOR_A_SOCKETS_REPLY = 1


class Checkpoint:
    def __init__(self, traffic: Traffic) -> None:
        self.gate: Gate | None = None
        self.seconds_deciding = 0.0
        self.turn = asyncio.Lock()  # Held while the gate decides, which can mean asking a person.
        self._traffic = traffic
        self._sent: list[str] = []
        self._blocked: list[str] = []

    async def watch(self, browser: Browser, context: BrowserContext) -> None:
        # An aborted load leaves the tab where it was. Any other error would show an error page.
        self._session = await hold_requests(browser, self._passes, "*", "Aborted")
        await context.route_web_socket(re.compile(""), self._relay)

    def take(self) -> tuple[list[str], list[str]]:
        """The writes that went out and the requests that were held back, since this was last asked."""
        taken, self._sent, self._blocked = (self._sent, list(dict.fromkeys(self._blocked))), [], []
        return taken

    async def _passes(self, paused: Paused) -> bool:
        writes = not only_reads(
            paused.method, paused.url, paused.body, may_be_asset=paused.kind not in ("Document", "XHR", "Fetch")
        )
        tab = await self._tab_of(paused.frame_id) if self.gate and paused.kind == "Document" else None
        if not (writes or tab):
            return True
        is_beacon = paused.kind in ("Ping", "CSPViolationReport")
        passes = await self._decide(Request(paused.method, paused.url, writes, tab is not None, is_beacon))
        if not passes and tab and tab.get("openerId") and tab["url"] in ("", "about:blank"):
            # A pop-up with nothing to show. Playwright does not know of one until its first page has come.
            with suppress(Error):
                await self._session.send("Target.closeTarget", {"targetId": tab["targetId"]})
            self._traffic.arrived("pop-up")
        return passes

    async def _tab_of(self, frame_id: str) -> dict[str, str] | None:
        with suppress(Error):  # A frame inside a page's process is no target.
            info = await self._session.send("Target.getTargetInfo", {"targetId": frame_id})
            return None if info["targetInfo"]["type"] == "iframe" else dict(info["targetInfo"])
        return None

    async def _decide(self, request: Request) -> bool:
        passes = True
        if gate := self.gate:
            async with self.turn:
                passes, started = False, time.monotonic()
                with suppress(Exception):  # A gate that fails stays shut.
                    # Unlike asyncio's, this thread does not keep the browser open while it waits for a person.
                    passes = await to_thread.run_sync(gate, request, abandon_on_cancel=True)
                self.seconds_deciding += time.monotonic() - started
        if (request.writes or not passes) and not request.beacon:
            (self._sent if passes else self._blocked).append(str(request))
        return passes

    def _relay(self, socket: WebSocketRoute) -> None:
        server, in_order = socket.connect_to_server(), asyncio.Lock()
        address = re.sub("^ws", "http", socket.url)

        async def outward(message: str | bytes) -> None:
            is_heartbeat = isinstance(message, str) and _HEARTBEAT.fullmatch(message)
            if not is_heartbeat:
                self._traffic.expect(socket, _SECONDS_FOR_A_SOCKETS_REPLY)
            async with in_order:
                if is_heartbeat or await self._decide(Request("WEBSOCKET", address, writes=True)):
                    server.send(message)

        def inward(message: str | bytes) -> None:
            socket.send(message)
            self._traffic.arrived(socket)

        socket.on_message(outward)
        server.on_message(inward)
