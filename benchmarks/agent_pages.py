"""The agent benchmark's pages, and a loopback server for them."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from jinja2 import Environment

from pointwright.data.mock.assets import kit_css

SEED = 2027
# Table rows and sidebar links, which come to 30 controls, 500 controls and just over 7,000 elements.
PAGES = {"30": (4, 0), "500": (118, 14), "7000": (346, 14)}
_FIRST_NAMES = ("Ada", "Bruno", "Chiara", "Dmitri", "Elif", "Farid", "Greta", "Hiro", "Ines", "Jonas", "Kemi", "Luis")
_LAST_NAMES = ("Almeida", "Berg", "Costa", "Dubois", "Eze", "Fischer", "Gupta", "Horvat", "Ito", "Jensen", "Kowalski")
_CITIES = (
    *("Antwerp", "Bergen", "Cork", "Dresden", "Espoo", "Faro", "Graz"),
    *("Haarlem", "Innsbruck", "Krakow", "Lyon", "Malmo", "Naples", "Porto"),
)


def page_html(name: str) -> str:
    (rows, views), chance = PAGES[name], random.Random(SEED)
    orders = [
        {
            "id": f"SO-{number}",
            "first": chance.choice(_FIRST_NAMES),
            "last": chance.choice(_LAST_NAMES),
            "city": chance.choice(_CITIES),
            "placed": date(2026, 1, 1) + timedelta(chance.randrange(365)),
            "total": f"{chance.uniform(8, 4000):,.2f}",
        }
        for number in chance.sample(range(10_000, 100_000), rows)
    ]
    source = Path(__file__).with_name("agent_page.html").read_text(encoding="utf-8")
    template = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(source)
    return template.render(orders=orders, views=[f"Due in {city}" for city in _CITIES[:views]])


@contextmanager
def serve_pages() -> Iterator[dict[str, str]]:
    """Yields each page's address."""
    files = {f"/{name}": ("text/html", page_html(name)) for name in PAGES}
    files["/bootstrap.css"] = ("text/css", kit_css("bootstrap"))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path not in files:
                return self.send_error(404)
            kind, text = files[self.path]
            self.send_response(200)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.end_headers()
            self.wfile.write(text.encode())
            return None

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {name: f"http://127.0.0.1:{server.server_port}/{name}" for name in PAGES}
        finally:
            server.shutdown()
