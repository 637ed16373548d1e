"""One browser for a whole file of tests. What landed is read from the server's log."""

import time

import pytest

from pointwright.agent import Browser
from pointwright.agent.chromium import installed_chromium

# The request is synchronous, so it is in the log whatever the page does next.
PRELUDE = """<script>
const $ = (selector) => document.querySelector(selector);
function hit(what) { const r = new XMLHttpRequest(); r.open("POST", "/hit", false); r.send(what); }
function block(ms) { for (const end = Date.now() + ms; Date.now() < end; ); }
</script>"""


class Bench:
    """A browser on a site whose pages can call `hit(what)`."""

    def __init__(self, ui, site):
        self.ui, self.site, self.act, self.observe = ui, site, ui.act, ui.observe
        self.other_origin = site.url.replace("127.0.0.1", "localhost")
        site.pages["/hit"] = ""

    def serve(self, path, html):
        self.site.pages[path] = PRELUDE + html

    def show(self, html):
        self.serve("/", html)
        assert self.act({"action": "navigate", "url": self.site.url}).ok
        return self.observe()

    def do(self, action, target=None, **details):
        """The target is a control, or the name of one on the page as it is now."""
        control = self.observe().find(name=target) if isinstance(target, str) else target
        return self.act({"action": action, **({"ref": control.ref} if control else {}), **details})

    @property
    def hits(self):
        return [body for _, path, body in self.site.log if path == "/hit"]

    def until_hits(self, count):
        deadline = time.monotonic() + 30
        while len(self.hits) < count and time.monotonic() < deadline:
            time.sleep(0.02)
        return self.hits


@pytest.fixture
def site(site):
    """A page can also be a function of the request's handler. It returns HTML, or answers by itself."""

    class Handler(site.RequestHandlerClass):
        def do_GET(self):
            page = site.pages.get(self.path.partition("?")[0])
            if not callable(page):
                return self.answer()
            if (html := page(self)) is not None:
                self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{html}".encode())
            return None

    site.RequestHandlerClass, site.handle_error = Handler, lambda *_: None
    return site


@pytest.fixture(scope="module")
def folder(tmp_path_factory, chromium):
    return tmp_path_factory.mktemp("folder")


@pytest.fixture(scope="module")
def chromium():
    """The whole browser, as most other tests get the headless shell."""
    return installed_chromium(visible=True)


@pytest.fixture(scope="module")
def shared_browser(tmp_path_factory, folder, chromium):
    start = tmp_path_factory.mktemp("start") / "start.html"
    start.write_text("<p>Start")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POINTWRIGHT_CHROMIUM", chromium or "")
        ui = Browser.open(start.as_uri(), folder=folder)
    with ui:
        yield ui


@pytest.fixture
def web(shared_browser, site):
    yield Bench(shared_browser, site)
    while (seen := shared_browser.observe()).dialog or len(seen.tabs) > 1:
        shared_browser.act({"action": "dialog", "accept": True} if seen.dialog else {"action": "tab", "do": "close"})


@pytest.fixture
def own_web(browse, site):
    """For a test that needs settings of its own, or ends its browser."""
    return lambda **options: Bench(browse("", **options), site)
