"""Flows are recorded through the real loop. What a replay did is read from the server's record."""

import json

import pytest

from pointwright.agent.outcome import Outcome
from pointwright.agent.steps import Step
from pointwright.agent.traces import replaying
from pointwright.agent.traces.addresses import Addresses
from pointwright.agent.traces.replaying import replay
from pointwright.agent.traces.store import Traces
from pointwright.errors import PointwrightError

WRITES = {"allow": [{"action": "write"}]}
WORDS = {
    "Passenger": ["Name des Fahrgastes", "Passager"],
    "Class": ["Klasse", "Classe"],
    "First": ["Erste", "Première"],
    "Second": ["Zweite", "Seconde"],
    "Choose": ["Auswählen", "Choisir"],
    "Morning train": ["Zug am Morgen", "Train du matin"],
    "Evening train": ["Zug am Abend", "Train du soir"],
    "Legroom": ["Beinfreiheit", "Espace pour les jambes"],
    "Pay": ["Zahlungspflichtig buchen", "Payer"],
    "Book now?": ["Jetzt buchen?", "Réserver ?"],
    "Booked": ["Gebucht", "Réservé"],
}
BOOKING = """<style>
  body { font: 16px sans-serif; margin: 20px } canvas { position: absolute; left: 700px; top: 40px }
  @media (prefers-color-scheme: dark) { body { background: #111; color: #eee } :root { color-scheme: dark } }
</style><body><script>
const words = WORDS, language = {de: 0, fr: 1}[navigator.language.slice(0, 2)], t = (w) => words[w][language] ?? w;
const trains = ["Morning train", "Evening train"], order = {};
if (language === 0) trains.reverse();
document.body.innerHTML = `<p><label>${t("Passenger")} <input id=who></label>
  <p><label>${t("Class")} <select id=kind><option value=2>${t("Second")}<option value=1>${t("First")}</select></label>
  <table>${trains.map((w) => `<tr><td>${t(w)}<td>
    <button onclick="order.train = said.textContent = '${w}'">${t("Choose")}</button>`).join("")}</table>
  <p><label for=room>${t("Legroom")}</label>
  <input id=room type=range max=4 value=0 style="width: ${language ? 400 : 200}px">
  <p><button id=pay>${t("Pay")}</button><p id=said></p><canvas id=map width=300 height=200></canvas>`;
const pen = map.getContext("2d");
pen.fillStyle = "#eee", pen.fillRect(0, 0, 300, 200), pen.fillStyle = "#135";
for (let seat = 0; seat < 10; seat++) pen.fillRect(seat * 30 + 3, 87, 24, 26);
map.addEventListener("click", (event) => said.textContent = order.seat = Math.floor(event.offsetX / 30));
pay.onclick = async () => {
  if (!confirm(t("Book now?"))) return;
  const screen = [language ?? null, matchMedia("(prefers-color-scheme: dark)").matches, devicePixelRatio];
  const body = JSON.stringify({...order, who: who.value, kind: kind.value, room: room.value, screen});
  await fetch("/bookings", {method: "POST", body});
  said.textContent = t("Booked");
};
</script>""".replace("WORDS", json.dumps(WORDS))


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(replaying, "SECONDS_OF_PATIENCE", 0.2)


def posts(site):
    return [(path, body) for method, path, body in site.log if method == "POST"]


def posting(path, name="Send", then="out.textContent = 'Thanks'"):
    return f"""<button onclick="fetch('{path}', {{method: 'POST'}}).then(() => {then})">{name}</button><p id=out></p>"""


def test_one_flow_replays_in_other_languages_themes_and_scales(browse, play, site):
    site.pages["/bookings"] = ""
    ui = browse(BOOKING, scale=2, viewport=(1100, 500))
    seen = ui.observe()
    slider, choose = seen.find(name="Legroom").box, seen.find(name="Choose", context="Evening train").box
    recorded, steps, _ = play(
        ui,
        {"action": "type", "on": "Passenger", "text": "Ada", "expect": {"value": "Ada"}},
        {"action": "click", "on": "Class"},
        {"action": "select", "on": "Class", "option": "First"},
        {"action": "click", "point": list(choose.center)},
        {"action": "click", "point": [slider.x0 + 0.74 * slider.width, slider.center.y]},
        {"action": "click", "point": [2 * 835, 2 * 140]},
        {"action": "click", "on": "Pay", "expect": {"dialog": "Book now?"}},
        {"action": "dialog", "accept": True, "expect": {"text": "Booked"}},
        permissions=WRITES,
    )
    ui.close()
    assert recorded.ok
    assert steps[1].outcome.delivery == "not_delivered"
    order = {"train": "Evening train", "seat": 4, "who": "Ada", "kind": "1", "room": "3"}
    assert [json.loads(body) for _, body in posts(site)] == [order | {"screen": [None, False, 2]}]
    for settings, screen in [
        ({"language": "de"}, [0, False, 2]),
        ({"language": "fr", "scale": 1}, [1, False, 1]),
        ({"theme": "dark"}, [None, True, 2]),
        ({"scale": 1.25}, [None, False, 1.25]),
        ({"scale": 1.5}, [None, False, 1.5]),
    ]:
        site.log.clear()
        result = replay(recorded.run, aliases=WORDS, **settings)
        assert (result.status, result.steps) == ("done", 7), (settings, result.message)
        assert [json.loads(body) for _, body in posts(site)] == [order | {"screen": screen}]
    with Traces() as traces:
        assert traces.find("last").header.replays == recorded.run
        assert {step.by for step in traces.steps(result.run)} == {"replay"}
    site.pages["/"] = BOOKING.replace("left: 700px", "left: 706px")
    assert "looks different" in replay(recorded.run, scale=1.25).message
    assert 'no textbox "Passenger". The page has textbox "Passager"' in replay("last", language="fr").message


def test_it_stops_where_the_page_differs_and_says_how(browse, play, site):
    site.pages |= dict.fromkeys(["/orders/17", "/orders/18", "/refunds", "/elsewhere"], "Here")
    site.pages["/orders/19"] = (500, {})
    ui = browse(posting("/orders/17"))
    recorded, *_ = play(ui, {"action": "click", "on": "Send", "expect": {"text": "Thanks"}}, permissions=WRITES)
    for page, settings, said, sent in [
        (posting("/orders/18"), {}, "Every step was replayed", ["/orders/18"]),
        (posting("/orders/18", "Post"), {}, 'There is no button "Send"', []),
        (posting("/orders/18") * 2, {}, '2 controls match button "Send"', []),
        (posting("/orders/19"), {}, "ended as APP_ERROR", ["/orders/19"]),
        (posting("/orders/18", then="out.textContent = 'No'"), {}, 'expects: the text "Thanks"', ["/orders/18"]),
        ("<button onclick=\"this.after('Thanks')\">Send</button>", {}, "sent nothing", []),
        (posting("/refunds", then="0") + "Thanks", {}, "held back POST", []),
        (posting("/refunds"), {"permissions": {"allow": [{"request": "/refunds"}]}}, "Every step", ["/refunds"]),
        (posting("/orders/18") + "Thanks", {"permissions": {"deny": [{"request": "/orders/*"}]}}, "held back", []),
        (posting("/orders/18"), {"permissions": {"deny": [{"element": "Send"}]}}, "DENIED", []),
        (posting("/orders/18"), {"check": "echo no order; false"}, "check says: no order", ["/orders/18"]),
        ((302, {"Location": "/elsewhere"}), {}, f"The page is at {site.url}/elsewhere", []),
    ]:
        site.pages["/"] = page
        ui.act({"action": "navigate", "url": site.url})
        site.log.clear()
        result = replay(recorded.run, surface=ui, **settings)
        assert said in result.message
        assert result.status == ("done" if said.startswith("Every") else "differs")
        assert [path for path, _ in posts(site)] == sent


def test_points_dialogs_and_the_focus_must_be_what_they_were(browse, play, site):
    def page(colour="red", question="Drop one?", first="One", gap=0):
        return f"""<canvas width=200 height=100 style="background: {colour}"></canvas>
        <input aria-label={first} autofocus><div style="height: {gap}px"></div>
        <button onclick="confirm('{question}') && fetch('/drop', {{method: 'POST'}})">Go</button>"""

    site.pages["/drop"] = ""
    ui = browse(page())
    go = list(ui.observe().find(name="Go").box.center)
    steps = [{"action": "type", "text": "x"}, {"action": "hover", "point": [50, 50]}, {"action": "click", "point": go}]
    recorded, *_ = play(ui, *steps, {"action": "dialog", "accept": True}, permissions=WRITES)
    for changed, said in [
        ({"gap": 3000}, "Every step"),
        ({"first": "Other"}, 'would reach textbox "Other"'),
        ({"colour": "blue"}, "looks different around (50, 50)"),
        ({"question": "Drop all?"}, 'would reach dialog "Drop all?"'),
    ]:
        site.pages["/"] = page(**changed)
        ui.act({"action": "navigate", "url": site.url})
        site.log.clear()
        assert said in replay(recorded.run, surface=ui).message
        assert len(posts(site)) == (said == "Every step")


def test_it_goes_no_further_than_a_person_or_an_unknown_delivery(browse, play, site):
    site.pages["/first"] = site.pages["/second"] = ""
    ui = browse(posting("/first", "One") + posting("/second", "Two", "out[0].textContent = 2"))
    clicks = [{"action": "click", "on": name} for name in ("One", "Two")]
    recorded, steps, _ = play(ui, *clicks, permissions=WRITES)
    unknown = steps[1].model_copy(update={"outcome": Outcome("TIMEOUT", "unknown", "deliver")})
    for step, said in [(unknown, "is unknown"), (Step(number=2, by="person"), "A person acted at step 2")]:
        with Traces() as traces:
            traces.save(recorded.run, step)
        ui.act({"action": "navigate", "url": site.url})
        site.log.clear()
        result = replay(recorded.run, surface=ui)
        assert (result.status, said in result.message, posts(site)) == ("needs_person", True, [("/first", "")])


def test_a_typed_password_is_supplied_and_origins_follow_the_start(browse, play, site, cli, tmp_path):
    """The recording starts on 127.0.0.1 and the replay on localhost, where the same server is another origin."""
    site.pages["/login"] = "Welcome"
    site.pages["/form"] = "<form method=post action=/login><input type=password name=p aria-label=Password></form>"
    ui = browse("Start")
    steps = [
        {"action": "navigate", "url": "/form"},
        {"action": "type", "ref": "@sgone:e1", "text": "opal-7731", "expect": {"value": "opal-7731"}},
        {"action": "type", "on": "Password", "text": "opal-7731"},
        {"action": "press", "key": "Enter"},
    ]
    play(ui, *steps, permissions=WRITES)
    ui.close()
    site.log.clear()
    with pytest.raises(PointwrightError, match="Export it as TYPED_1, and give --secret TYPED_1"):
        replay("last")
    assert not site.log
    other = site.url.replace("127.0.0.1", "localhost")
    (tmp_path / "task.yaml").write_text(f"url: {other}\nscale: 1.5")
    done = cli(
        "trace",
        "last",
        "--replay",
        "--task",
        "task.yaml",
        "--secret",
        "TYPED_1",
        "--json",
        env={"TYPED_1": "jade-4410"},
    )
    assert (done.returncode, posts(site)) == (0, [("/login", "p=jade-4410")]), done.stdout + done.stderr
    with Traces() as traces:
        assert traces.steps(json.loads(done.stdout)["run"])[-1].outcome.writes == [f"POST {other}/login"]
    kept = (tmp_path / "runs/traces.sqlite").read_bytes() + (done.stdout + done.stderr).encode()
    assert b"jade-4410" not in kept
    assert b"opal-7731" not in kept


def test_an_origin_that_a_redirect_passed_through_is_allowed_again(browse, play, site):
    other = site.url.replace("127.0.0.1", "localhost")
    site.pages |= {"/sso": (302, {"Location": f"{site.url}/home"}), "/home": "Welcome"}
    ui = browse(f"<a href={other}/sso>Enter</a>")
    recorded, *_ = play(ui, {"action": "click", "on": "Enter"}, permissions={"allow": [{"origin": other}]})
    for settings, status in [({}, "done"), ({"permissions": {"deny": [{"origin": other}]}}, "differs")]:
        ui.act({"action": "navigate", "url": site.url})
        site.log.clear()
        assert replay(recorded.run, surface=ui, **settings).status == status
        assert (("GET", "/sso", "") in site.log) == (status == "done")


def test_addresses_move_with_the_start():
    addresses = Addresses([("http://a.test/en/shop", "http://b.test/de/laden?x=1")])
    assert addresses.agree("http://a.test/en/shop", "http://b.test/de/laden")
    assert addresses.agree("http://a.test/en/orders/17?page=2#top", "http://b.test/de/orders/93/")
    assert not addresses.agree("http://a.test/en/orders", "http://a.test/en/orders")
    assert not addresses.agree("http://a.test/en/app#/orders", "http://b.test/de/app#/users")
    assert addresses.now("http://a.test/api/orders") == ["http://b.test/api/orders"]
    assert addresses.now("http://c.test/en/shop") == ["http://c.test/en/shop"]
