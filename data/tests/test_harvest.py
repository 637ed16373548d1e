import asyncio
import json
import re
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pointwright.agent.chromium import open_chromium
from pointwright.agent.sessions import open_window
from pointwright.data.harvest import crawl as crawl_module
from pointwright.data.harvest import visit
from pointwright.data.harvest.crawl import crawl
from pointwright.data.harvest.guard import Guard
from pointwright.data.harvest.journal import Journal, Visit
from pointwright.data.harvest.record import Recorder
from pointwright.data.harvest.recording import Recording
from pointwright.data.harvest.sources import Source
from pointwright.data.harvest.split import split_by_route
from pointwright.data.settings import HarvestSettings, Part
from pointwright.dataset import Dataset
from pointwright.errors import PointwrightError
from pointwright.images import load_image

FIXED = HarvestSettings(viewport="800x500", theme="light")
SIGN_IN = "<input placeholder=User><input type=password><button>Sign in</button>"


def links(*paths):
    return " ".join(f'<a href="{path}">Page {number}</a>' for number, path in enumerate(paths))


def names(dataset):
    return {target.name for screen in dataset for target in screen.targets if target.kind == "text"}


def test_every_control_down_the_page_is_named_and_only_the_owner_can_read_it(site, tmp_path):
    buttons = "".join(f"<p style='height: 90px'><button>Step {number}</button>" for number in range(20))
    site.pages = {"/": f"<header style='position: sticky; top: 0; background: #eee'>{links('/more')}</header>{buttons}"}
    site.pages["/more"] = "<button>More</button>"
    dataset = crawl(tmp_path / "out", f"{site.url}/?key=hush", FIXED)
    assert names(dataset) == {"link Page 0", "button More", *(f"button Step {number}" for number in range(20))}
    assert any(target.box is None for screen in dataset for target in screen.targets)
    for path in [dataset.folder, *dataset.folder.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    assert "hush" not in repr(list(dataset.labels()))


def test_boxes_match_the_pixels_after_every_scroll(site, tmp_path):
    button = (
        "<p style='height: 77px'><button style='background: rgb({0}, 0, 0); color: #fff; width: 200px'>{0}</button>"
    )
    site.pages["/"] = "".join(button.format(red) for red in range(100, 140))
    for screen in crawl(tmp_path / "out", site.url, FIXED):
        image = load_image(screen.image)
        for target in (target for target in screen.targets if target.box):
            assert image.getpixel((target.box.x0 + 20, target.box.center.y)) == (int(target.name[-3:]), 0, 0)


def test_a_long_list_box_is_not_scrolled_through(site, tmp_path):
    site.pages["/"] = "<select multiple size=8 aria-label=Rights>" + "".join(f"<option>{n}" for n in range(90))
    assert len(crawl(tmp_path / "out", site.url, FIXED)) == 1


def test_views_vary_unless_they_are_given(site, tmp_path):
    site.pages = {f"/{name}": links("/a", "/b", "/c") + name for name in "abc"}
    assert len({screen.size for screen in crawl(tmp_path / "varied", f"{site.url}/a", HarvestSettings())}) > 2
    assert {screen.size for screen in crawl(tmp_path / "fixed", f"{site.url}/a", FIXED)} == {(800, 500)}


def test_nothing_that_writes_reaches_the_application(site, tmp_path):
    other = site.url.replace("127.0.0.1", "localhost")
    site.pages["/hop"] = (302, {"Location": "/logout"})
    site.pages["/frame"] = "<script>fetch('/from-frame', {method: 'POST'})</script>"
    site.pages["/"] = f"""
      {links("/hop", "/items/3/delete", "/x?action=removeItem", f"{other}/elsewhere", "/vote?id=1")}
      {links("/accounts/dologout", "/session/end", "/todo/1/complete")} <a href=/o><i class="fa fa-sign-out"></i></a>
      <a href=/item/3/x><svg aria-label=Delete width=9 height=9></svg></a>
      <a href=/bye>Abmelden</a> <a href=/rails data-method=delete>Bin</a> <img src=/signout>
      <form action=/form method=post target=sink><button>Order</button></form> <iframe name=sink></iframe>
      <iframe src={other}/frame></iframe> <button onclick="fetch('/pressed')">Press</button>
      <script>
        const post = (path, query) => fetch(path, {{method: "POST", body: JSON.stringify({{query}})}});
        post("/graphql", "query Q {{ a }}"); post("/graphql", "mutation {{ a }}"); post("/search/all", "shoes");
        for (const method of ["POST", "PUT", "PATCH", "DELETE"]) fetch("/write", {{method}});
        document.forms[0].submit(); new WebSocket("ws://" + location.host + "/socket");
        new Worker(URL.createObjectURL(new Blob([`new WebSocket("ws://${{location.host}}/socket")`])));
        navigator.sendBeacon("/beacon"); onpagehide = () => navigator.sendBeacon("/beacon");
      </script>"""
    dataset = crawl(tmp_path / "out", site.url, FIXED.model_copy(update={"allow": ("/search",)}))
    assert "button Order" in names(dataset)
    assert {request for request in site.log if request[1] != "/favicon.ico"} == {
        ("GET", "/", ""),
        ("GET", "/frame", ""),
        ("GET", "/hop", ""),
        ("POST", "/graphql", '{"query":"query Q { a }"}'),
        ("POST", "/search/all", '{"query":"shoes"}'),
    }


@pytest.mark.parametrize(
    ("query", "reads"),
    [
        ("{ a }", True),
        ('query Q($a: I = {b: 1}) { mutation(text: "} mutation {") } fragment F on T { a } # mutation', True),
        ("query A { a } mutation B { b }", False),
        ("# query\nmutation { a }", False),
        ("subscription { a }", False),
        ("DELETE FROM orders", False),
        ("query to save", False),
        ("", False),
    ],
)
def test_only_graphql_queries_are_posted(query, reads):
    assert Guard((), ()).permits("POST", "http://app/graphql", json.dumps({"query": query}).encode()) == reads


@given(st.text(), st.text(alphabet="abc {}()#\n"))
def test_no_body_breaks_the_guard_and_no_mutation_passes(body, rest):
    guard = Guard((), ())
    assert not guard.permits("PUT", "http://app/", body.encode())
    assert not guard.permits("POST", "http://app/", json.dumps([{"query": f"mutation {rest}"}]).encode())


def test_ordinary_links_and_assets_are_not_mistaken_for_actions():
    paths = ["catalog-offers", "blog/outline", "?deleted=0", "about-del-monte", "why-we-like-rust", "blogoutline"]
    assert all(Guard((), ()).may_follow(f"http://app/{path}", ["API token"]) for path in paths)
    assert Guard(["/archive"], ()).may_follow("http://app/archive", ["Archive"])
    assert Guard((), ()).permits("GET", "http://app/img/icon-delete.svg", b"")


def test_a_bad_page_costs_that_page_and_is_counted(site, tmp_path, monkeypatch):
    monkeypatch.setattr(visit, "PATIENCE_SECONDS", 8)
    site.pages = {
        "/blank": " ",
        "/forbidden": (403, {}),
        "/robot": "<h1>Verify you are human</h1><button>Go</button>",
        "/private": (302, {"Location": "/login"}),
        "/login": SIGN_IN,
        "/hang": "<button>Stuck</button><script>for (;;);</script>",
        "/last": "<button>Last</button><script>alert('Hello')</script>",
    }
    site.pages["/"] = links("/gone", *(path for path in site.pages if path != "/login"))
    dataset = crawl(tmp_path / "out", site.url, FIXED)
    assert {screen.group for screen in dataset} == {"/", "/last"}
    assert dataset.tally.skipped_pages == {"blank": 1, "blocked": 2, "sign-in": 1, "hung": 1, "HTTP 404": 1}


def test_sign_in_pages_are_told_from_pages_about_signing_in(site, tmp_path):
    site.pages = {
        "/inbox": "<title>Входящие</title><input placeholder=Поиск>",
        "/audit": "<title>Login history</title><input placeholder=Filter>",
        "/spam": "<label><input type=checkbox>Enable CAPTCHA</label>",
        "/shop": SIGN_IN + "".join(f"<button>Item {number}</button>" for number in range(15)),
        "/door": "<h1>Sign in to Acme</h1><input placeholder=Email><input type=password><button>Continue</button>",
    }
    site.pages["/"] = links(*site.pages)
    dataset = crawl(tmp_path / "out", site.url, FIXED)
    assert {screen.group for screen in dataset} == {"/", "/inbox", "/audit", "/spam", "/shop"}


def test_late_lazy_and_sideways_content_is_harvested(site, tmp_path):
    site.pages["/part"] = "<a href=/deep>Lazy</a>"
    site.pages["/deep"] = (
        "Loading<script>setTimeout(() => document.body.innerHTML = '<button>Late</button>', 1500)</script>"
    )
    site.pages["/"] = """<div style="overflow: auto; height: 90px"><p style="width: 1800px; text-align: right">
      <button>Far right</button></div><div id=end style="margin-top: 700px; height: 50px"></div>
      <script>new IntersectionObserver(async ([seen]) => {
        if (seen.isIntersecting) end.innerHTML = await (await fetch("/part")).text() }).observe(end)</script>"""
    assert names(crawl(tmp_path / "out", site.url, FIXED)) == {"button Far right", "link Lazy", "button Late"}


def test_after_an_outage_the_same_command_goes_on(site, tmp_path, monkeypatch):
    site.pages = {"/": links("/a"), "/a": "<button>Second</button>"}
    real = crawl_module.visit_page

    async def refuse_the_second(context, url, *arguments, **options):
        return Visit(skipped=visit.REFUSED) if url.endswith("/a") else await real(context, url, *arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(PointwrightError, match="stopped answering"):
        patch.setattr(crawl_module, "visit_page", refuse_the_second)
        crawl(tmp_path / "out", site.url, FIXED)
    site.log.clear()
    assert names(crawl(tmp_path / "out", site.url, FIXED)) == {"link Page 0", "button Second"}
    assert ("GET", "/", "") not in site.log


def test_a_mask_that_matches_nothing_is_reported(site, tmp_path, capsys):
    site.pages["/"] = "<b class=secret>Zebra</b><button>Save</button>"
    crawl(tmp_path / "out", site.url, FIXED.model_copy(update={"mask": (".secret", ".typo")}))
    assert re.findall(r"The mask '(.*)' matched nothing", capsys.readouterr().err) == [".typo"]


def test_a_dialogs_button_is_named_though_the_dimmed_page_has_one_like_it(site, tmp_path):
    site.pages["/"] = (
        "<button>Save</button><dialog id=box><button>Save</button></dialog><script>box.showModal()</script>"
    )
    ((target,),) = [
        [t for t in screen.targets if t.kind == "text"] for screen in crawl(tmp_path / "out", site.url, FIXED)
    ]
    assert target.box.x0 > 300


def test_a_sign_in_wall_names_the_remedy(site, tmp_path):
    site.cookie, site.pages = "session=1", {"/login": SIGN_IN}
    with pytest.raises(PointwrightError, match=r"sign-in: 1.*pointwright login"):
        crawl(tmp_path / "out", site.url, FIXED)


def test_the_budget_goes_to_new_routes_and_shards_add_up(site, tmp_path):
    paths = [*(f"/orders/{number}" for number in range(9)), "/team", "/help"]
    site.pages = {"/": links(*paths)} | {path: f"<button>{path}</button>" for path in paths}
    settings = FIXED.model_copy(update={"pages": 5})
    whole = crawl(tmp_path / "whole", site.url, settings)
    assert sorted(screen.group for screen in whole) == ["/", "/help", "/orders/:id", "/orders/:id", "/team"]
    for number in range(2):
        crawl(tmp_path / "parts", site.url, settings, part=Part(number, 2))
    assert set(Dataset(tmp_path / "parts")) == set(whole)
    assert len(crawl(tmp_path / "spare", f"{site.url}/help", settings, part=Part(1, 2))) == 0


def test_local_pages_and_lists_of_urls(site, tmp_path):
    (tmp_path / "my pages").mkdir()
    (tmp_path / "outside.html").write_text("<button>Outside</button>")
    (tmp_path / "my pages/ä.html").write_text(links("b.html", "../outside.html"))
    (tmp_path / "my pages/b.html").write_text("<meta charset=utf-8><button>Größe</button>", encoding="utf-8")
    for number, source in enumerate(["my pages", "my pages/ä.html"]):
        found = crawl(tmp_path / str(number), str(tmp_path / source), FIXED)
        assert names(found) == {"link Page 0", "link Page 1", "button Größe"}
    (tmp_path / "urls.txt").write_text(f"# Ours\r\n {site.url}/a \r\n\r\n{site.url[7:]}", encoding="utf-8-sig")
    assert Source.parse(str(tmp_path / "urls.txt")).starts == (f"{site.url}/a", f"{site.url}/")
    with pytest.raises(PointwrightError, match=r"Cannot read .*urls\.list"):
        Source.parse("urls.list")


@pytest.mark.parametrize(
    ("path", "route"),
    [
        ("/orders/1?sort=date", "/orders/:id"),
        ("/order/ORD-1001/edit/", "/order/:id/edit"),
        ("/u/3f2b8c1e-9d4a-4e6f-8a7b-1c2d3e4f5a6b", "/u/:id"),
        ("/products/red-shoe", "/products/:id"),
        ("/products/new", "/products/new"),
        ("/user/ada", "/user/:id"),
        ("/invite/sk_live_SECRETabc", "/invite/:id"),
        ("/en-us/pricing", "/en-us/pricing"),
        ("/reports/sales", "/reports/sales"),
        ("/settings/profile#top", "/settings/profile"),
        ("/#/orders/7?tab=2", "/orders/:id"),
        ("/index.php?page=users&id=4", "/?page=users"),
    ],
)
def test_routes(path, route):
    assert Source(("http://app/",)).route_of(f"http://app{path}") == route


def test_whole_routes_are_held_out_and_the_sidebar_counts_as_seen(site, tmp_path):
    paths = ["/orders/1", "/orders/2", "/team", "/help", "/billing"]
    site.pages = {path: f"{links(*paths)} <button>Only {path}</button>" for path in paths}
    harvest = crawl(tmp_path / "all", site.url + paths[0], FIXED)
    for seed in range(4):
        train = split_by_route(harvest, tmp_path / f"train{seed}", tmp_path / f"held{seed}", seed)
        held = Dataset(tmp_path / f"held{seed}")
        assert len(train) + len(held) == 5
        assert not {screen.group for screen in train} & {screen.group for screen in held}
        assert {(t.name.split()[0], t.seen) for s in held for t in s.targets} == {("link", True), ("button", False)}
    few = crawl(tmp_path / "few", site.url + paths[0], FIXED.model_copy(update={"pages": 2}))
    with pytest.raises(PointwrightError, match="too few routes"):
        split_by_route(few, tmp_path / "a", tmp_path / "b", 0)


def test_recording_keeps_each_new_state_once(site, tmp_path):
    site.pages["/"] = """<button onclick="menu.hidden = !menu.hidden">File</button> <input placeholder=Note>
      <p id=menu hidden><button>Rename</button>"""
    journal = Journal(tmp_path / "out", {}, Part())
    recording = Recording(journal)
    recorder = Recorder(Source.parse(site.url), HarvestSettings(), recording)

    async def person(page):
        for states in (1, 2):
            while len(recording.keys) < states:
                await asyncio.sleep(0.05)
            await page.click("text=File")
        await asyncio.sleep(2)

    async def session():
        async with open_chromium() as browser, asyncio.timeout(60):
            page = await open_window(browser, site.url)
            await recorder.watch(page.context, person(page))

    with journal.open():
        asyncio.run(session())
        assert Recording(journal).keys == ["0", "1"]  # As after a kill.
        dataset = recording.finish()
    assert ["button Rename" in names([screen]) for screen in dataset] == [False, True]
