import json
import threading

import pytest
from websockets.sync.server import serve

from pointwright.agent.person import Nobody
from pointwright.agent.rules import Rule
from pointwright.errors import PointwrightError

POST = "fetch('/orders', {method: 'POST'})"
CAUSES = f"""
<button id=icon aria-label=icon onclick="{POST}"><svg width=16 height=16></svg></button>
<button onclick="fetch('/items/7', {{method: 'DELETE'}})">Изменить</button>
<button onclick="setTimeout(() => {POST}, 300)">Later</button>
<button onclick="navigator.sendBeacon('/orders')">Beacon</button>
<button onclick="new Worker(URL.createObjectURL(
    new Blob([`fetch('${{origin}}/orders', {{method: 'PUT'}})`])))">Worker</button>
<a href="/photos/delete/cat.jpg">Tidy</a>
<form method=post action=/orders><input aria-label=Amount></form>
<form method=post action=/orders target=_blank><button>Aside</button></form>
"""
WAIT = {"action": "wait", "seconds": 0.3}


def click(name, **more):
    return {"action": "click", "on": name, **more}


def fill(name, text="{{secret:PW}}"):
    return {"action": "type", "on": name, "text": text}


class Absent(Nobody):
    """Approves nothing, and lets the run go on."""

    def take_over(self, reason):
        return ""


def writes(site):
    return [f"{method} {path}" for method, path, _ in site.log if method != "GET" or "delete" in path]


@pytest.fixture
def other(site):
    """A second origin."""
    with type(site)() as server:
        server.pages["/"] = "<h1>Elsewhere</h1>"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_no_write_leaves_unasked_however_it_is_caused(browse, play, site):
    ui = browse(CAUSES)
    for step in [
        *map(click, ["icon", "Изменить", "Later", "Tidy", "Aside"]),
        {"action": "press", "key": "Enter", "on": "Amount"},
    ]:
        _, (taken, _), _ = play(ui, step)
        assert (taken.outcome.code, taken.outcome.delivery) == ("BLOCKED", "delivered"), step
        assert [tab.url for tab in ui.observe().tabs] == [f"{site.url}/"]
    play(ui, click("Beacon"), click("Worker"), WAIT)
    assert writes(site) == []

    site.pages["/orders"] = "ok"
    assert ui.act({"action": "click", "ref": ui.observe().find(name="icon").ref}).writes == [f"POST {site.url}/orders"]
    assert writes(site) == ["POST /orders"]


def test_a_write_that_comes_after_the_run_is_still_held(browse, play, site):
    ui = browse(f'<button onclick="setTimeout(() => {POST}.catch(() => this.after(`held`)), 1200)">Go</button>')
    play(ui, click("Go"))
    while "held" not in ui.observe().text:
        assert writes(site) == []


def test_a_person_is_asked_once_and_always_lasts_for_the_flow(browse, play, watcher, site, tmp_path):
    site.pages |= {"/orders": "ok", "/items/7": "ok"}
    ui = browse(f"""<p id=n></p><button onclick="{POST}.then(() => n.append('x'))">Go</button>
        <button onclick="if (confirm('Delete it?')) fetch('/items/7', {{method: 'DELETE'}})">Delete</button>""")
    person, saved = watcher("yes", "no", "always"), tmp_path / "flow.json"
    _, steps, _ = play(ui, *[click("Go")] * 3, person=person, approvals=saved)
    assert [step.outcome.code for step in steps[:3]] == ["OK", "BLOCKED", "OK"]
    assert f'POST {site.url}/orders after click button "Go"' in person.questions[0]
    play(ui, click("Go"), approvals=saved)
    assert writes(site) == ["POST /orders"] * 3
    assert saved.stat().st_mode & 0o077 == 0

    person = watcher("yes")
    play(ui, click("Delete"), {"action": "dialog", "accept": True}, person=person)
    assert (len(person.questions), writes(site)[3:]) == (1, ["DELETE /items/7"])


def test_deny_wins_and_holds_for_points_enter_and_aliases(browse, play, watcher, site):
    form = "<form method=post action=/orders><input aria-label=Amount><button>Freigeben</button></form>"
    ui = browse(form, aliases={"Release": "Freigeben"})
    rules = {"allow": [{"action": "write"}, {"element": "*"}], "deny": [{"element": "release"}]}
    point = ui.observe().find(name="Release").box.center
    for step in [
        click("Freigeben"),
        {"action": "click", "point": point},
        {"action": "press", "key": "Enter", "on": "Amount"},
    ]:
        _, (taken, _), _ = play(ui, step, permissions=rules, person=watcher("yes"))
        assert (taken.outcome.code, taken.outcome.retry, taken.outcome.stage) == ("DENIED", "safe", "permit")
    assert writes(site) == []


def test_a_rule_allows_only_the_write_that_it_names(browse, play, site, other):
    site.pages["/orders"] = other.pages["/orders"] = "ok"
    ui = browse(f"""<button onclick="{POST};
        fetch('{other.url}/orders', {{method: 'POST', mode: 'no-cors'}})">Go</button>
        <button onclick="localStorage.clear()">Alles löschen</button>""")
    play(ui, click("Go"), permissions={"allow": [{"action": "click"}, {"origin": site.url}, {"origin": other.url}]})
    assert writes(site) == []
    play(ui, click("Go"), permissions={"allow": [{"request": "post /orders"}]})
    assert (writes(site), writes(other)) == (["POST /orders"], [])
    assert play(ui, click("Alles löschen"))[1][0].outcome.code == "DENIED"


def test_the_agent_stays_on_its_origin_and_opens_no_local_file(browse, play, site, other, tmp_path):
    (tmp_path / "private.txt").write_text("private words")
    site.pages["/away"] = (302, {"Location": other.url})
    ui = browse(f"""<a href={other.url}>Link</a> <a href=/away>Redirect</a> <a href={other.url} target=_blank>Tab</a>
        <button onclick="window.open('/away')">Pop-up</button>
        <button onclick="location = '{other.url}'">Script</button>""")
    addresses = [
        other.url,
        "/away",
        (tmp_path / "private.txt").as_uri(),
        "javascript:document.write(1)",
        "chrome://version",
        f"view-source:{site.url}",
    ]
    for step in [
        *map(click, ["Link", "Redirect", "Tab", "Pop-up", "Script"]),
        *({"action": "navigate", "url": url} for url in addresses),
    ]:
        _, (taken, _), _ = play(ui, step)
        assert taken.outcome.code in ("BLOCKED", "DENIED"), step
        assert [tab.url for tab in ui.observe().tabs] == [f"{site.url}/"], step
    assert other.log == []
    everywhere = {"allow": [{"origin": "*"}]}
    _, steps, script = play(ui, {"action": "navigate", "url": addresses[2]}, click("Redirect"), permissions=everywhere)
    assert [step.outcome.code for step in steps[:2]] == ["DENIED", "OK"]
    assert "Elsewhere" in script.prompts[-1]


def test_a_rule_against_typed_addresses_leaves_links_alone(browse, play, site):
    site.pages["/next"] = "Next page"
    steps = [{"action": "navigate", "url": "/next"}, click("On")]
    _, taken, _ = play(browse("<a href=/next>On</a>"), *steps, permissions={"deny": [{"action": "navigate"}]})
    assert [step.outcome.code for step in taken[:2]] == ["DENIED", "OK"]


def test_a_socket_message_is_a_write(browse, play):
    def echo(connection):
        for message in connection:
            received.append(message)
            connection.send(f"got {message}")

    received = []
    with serve(echo, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        ui = browse(f"""<button disabled id=b onclick="socket.send('ping'); socket.send('ping me')">Go</button>
            <p id=p></p><script>const socket = new WebSocket("ws://127.0.0.1:{server.socket.getsockname()[1]}");
            socket.onopen = () => b.disabled = false; socket.onmessage = (event) => p.append(event.data)</script>""")
        while "disabled" in ui.observe().find(name="Go").states:
            pass
        assert play(ui, click("Go"))[1][0].outcome.code == "BLOCKED"
        _, _, script = play(
            ui,
            click("Go", expect={"text": "got ping me"}),
            permissions={"allow": [{"request": "WEBSOCKET /", "origin": "http://127.0.0.1:*"}]},
        )
        assert (received, "got ping me" in script.prompts[-1]) == (["ping", "ping", "ping me"], True)
        ui.close()


@pytest.mark.parametrize(
    ("handler", "answer"),
    [
        (POST, "ok"),
        (f"{POST}.then(() => document.body.append('Failed'))", (504, {})),
        (f"{POST}; fetch('/statistics', {{method: 'POST'}})", "ok"),
        (f"setTimeout(() => {POST}, 1200)", "ok"),
    ],
)
def test_a_write_without_a_clear_result_is_not_sent_again(browse, play, site, handler, answer):
    site.pages["/orders"] = answer
    ui = browse(f'<form onsubmit="{handler}; return false"><input aria-label=Amount><button>Go</button></form>')
    enter = {"action": "press", "key": "Enter", "on": "Amount"}
    steps = [
        fill("Amount", "5"),
        click("Go"),
        click("Go"),
        enter,
        fill("Amount", "5"),
        click("Go"),
        fill("Amount", "6"),
        click("Go"),
    ]
    _, taken, _ = play(ui, *steps, permissions={"allow": [{"request": "POST /orders"}]}, person=Absent())
    delivered = [
        step.outcome.delivery == "delivered"
        for step in taken
        if step.action and step.action["action"] in ("click", "press")
    ]
    assert delivered == [True, False, False, False, True]


def test_statistics_for_a_stranger_are_held_back_and_do_not_stop_the_run(browse, play, other):
    count = f"fetch('{other.url}/count', {{method: 'POST', mode: 'no-cors'}})"
    ui = browse(f'<button onclick="this.after(`x`); {count}">Send</button>')
    result, _, _ = play(ui, *[click("Send")] * 4, permissions={"allow": [{"element": "Send"}, {"action": "write"}]})
    assert (result.status, other.log) == ("done", [])


def test_a_secret_is_filled_in_on_its_origin_alone_and_stored_nowhere(browse, play, site, other, tmp_path):
    other.pages["/"] = "<input aria-label=Foreign>"
    page = f"""<form><input type=password name=p aria-label=Password>
        <input aria-label=Code oninput="echo.textContent = value">
        <button>Go</button></form><p id=echo></p>
        <input type=password aria-label=Other><iframe src={other.url}></iframe>"""
    ui = browse(page, secrets={"PW": "hunter 2&x"})

    steps = [fill("Password"), fill("Code"), fill("Foreign"), fill("Other", "literal-9"), click("Go")]
    result, taken, script = play(ui, *steps, goal="Sign in")
    assert [step.outcome.code for step in taken[:5]] == ["OK", "OK", "DENIED", "OK", "OK"]
    assert "/?p=hunter+2%26x" in [path for _, path, _ in site.log]
    stored = (tmp_path / "runs/traces.sqlite").read_bytes()
    for word in ("hunter", "literal-9"):
        assert word not in json.dumps([script.prompts, result.model_dump()])
        assert word.encode() not in stored
    assert (tmp_path / "runs/traces.sqlite").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("post /orders/*", {"request": "POST /orders/*"}),
        ("*/orders", {"request": "* */orders"}),
        ("POST http://localhost:8000/orders", {"origin": "http://localhost:8000", "request": "POST /orders"}),
        ("/api/*", {"request": "* /api/*"}),
        ("HTTPS://Example.org:443/", {"origin": "https://example.org"}),
        ("*.example.org", {"origin": "https://*.example.org"}),
        ("localhost:3000", {"origin": "http://localhost:3000"}),
        ("element=Pay = now", {"element": "Pay = now"}),
    ],
)
def test_rules_as_people_type_them(text, rule):
    assert Rule.parse(text).model_dump(exclude_none=True) == rule


@pytest.mark.parametrize(
    "text", ["Pay", "action=clik", "request=orders", "element=", "https://example.org/docs", "POST /api?do=delete"]
)
def test_a_rule_that_could_never_match_is_refused(text):
    with pytest.raises(PointwrightError):
        Rule.parse(text)
