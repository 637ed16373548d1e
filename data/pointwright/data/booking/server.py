"""Serves the booking site on loopback, from a thread of this process."""

import inspect
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pointwright.data.booking.pages import Missing, Pages, Redirect
from pointwright.data.booking.world import World
from pointwright.errors import PointwrightError

_LONGEST_FORM = 10_000


class Site(ThreadingHTTPServer):
    """Use it in a `with` block. It has one visitor, who is signed in."""

    def __init__(self, world: World, port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Visit)
        except OSError as error:
            raise PointwrightError(f"Port {port} cannot be used ({error.strerror}). Choose another --port.") from None
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.turn = Pages(world), threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def start_over(self, world: World) -> None:
        self.pages = Pages(world)

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Visit(BaseHTTPRequestHandler):
    server: Site
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # The browser has moved on.
            super().handle()

    def do_GET(self) -> None:
        self._answer("get", urlsplit(self.path).query)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > _LONGEST_FORM:
            return self.send_error(413)
        return self._answer("post", self.rfile.read(int(length)).decode(errors="replace"))

    def log_message(self, *_: Any) -> None:
        pass

    def _answer(self, method: str, fields: str) -> None:
        pages, form = self.server.pages, dict(parse_qsl(fields, keep_blank_values=True))
        name, *rest = urlsplit(self.path).path.strip("/").split("/")
        with self.server.turn:
            try:
                page = getattr(pages, f"{method}_{name}", None)
                if page is None or not _takes(page, rest):
                    raise Missing
                status, answer = 200, page(form, *rest)
            except Missing:
                status, answer = 404, pages.not_found()
        if isinstance(answer, Redirect):
            self._send(303, "", {"Location": answer.to})
        else:
            self._send(status, answer, {"Content-Type": "text/html; charset=utf-8", "Cache-Control": "no-store"})

    def _send(self, status: int, text: str, headers: dict[str, str]) -> None:
        body = text.encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _takes(page: Any, rest: list[str]) -> bool:
    try:
        inspect.signature(page).bind({}, *rest)
    except TypeError:
        return False
    return True
