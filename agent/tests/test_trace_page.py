import json
import random
from html.parser import HTMLParser

from PIL import Image

from pointwright.agent import Browser
from pointwright.agent.steps import Step
from pointwright.agent.traces import page
from pointwright.agent.traces.store import Header, Traces
from pointwright.images import to_png

MARKUP = '"><script>alert(1)</script><img src=x>'


class Tags(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.found = []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))

    def all(self, name):
        return [attributes for tag, attributes in self.found if tag == name]


def test_listing_makes_no_store_and_mistakes_are_one_line(cli, tmp_path):
    assert json.loads(cli("trace", "--json").stdout) == []
    for arguments, said in [(["last"], "no traces at"), (["last", "--scale", "2"], "--scale goes with --replay")]:
        refused = cli("trace", *arguments)
        assert (refused.returncode, refused.stderr.count("\n"), said in refused.stderr) == (1, 1, True)
    assert not list(tmp_path.iterdir())


def test_the_page_tells_each_step_and_text_stays_text(browse, play, cli, tmp_path):
    name = MARKUP.replace("<", "&lt;")
    with browse(f"""<input aria-label=Note><button onclick="fetch('/x', {{method: 'POST'}})">{name}</button>""") as ui:
        box = ui.observe().find(role="button").box
        result, *_ = play(
            ui,
            {"action": "type", "on": "Note", "text": MARKUP, "expect": {"value": MARKUP}},
            {"action": "click", "point": list(box.center)},
            {"action": "select", "on": "Note", "option": "x"},
            {"action": "done", "success": True, "message": MARKUP},
            goal=f"{MARKUP} \0 \ud83d",
        )
    assert [run["id"] for run in json.loads(cli("trace", "--json").stdout)] == [result.run]
    told = json.loads(cli("trace", result.run[:5], "--json").stdout)
    assert [step["outcome"]["code"] for step in told["steps"][:3]] == ["OK", "BLOCKED", "WRONG_ELEMENT"]
    path = tmp_path / told["page"]
    assert path.stat().st_mode & 0o777 == 0o600
    tags = Tags(path)
    assert not tags.all("script")
    assert [image["src"][:11] for image in tags.all("img")] == ["data:image/"] * 5
    assert (float(tags.all("circle")[0]["cx"]), len(tags.all("rect"))) == (box.center.x, 3)
    with Browser.open(path.as_uri()) as ui:
        text = ui.observe().text
    for words in (MARKUP, "Met", "Delivered, retry unsafe", "Not delivered, retry safe", "POST http", "own word"):
        assert words in text


def test_the_weight_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_PICTURE_BYTES", 1_000_000)
    noise = to_png(Image.frombytes("RGB", (160, 120), random.Random(0).randbytes(160 * 120 * 3)))
    with Traces(tmp_path / "traces.sqlite") as traces:
        run = traces.begin(Header(goal="Long", url="", scale=1, viewport=(160, 120)))
        for number in range(1, 201):
            traces.save(run, Step(number=number, action={"action": "type", "text": "x" * 100_000}), noise)
        page.write_page(traces, traces.find(run), tmp_path / "page.html")
    assert len(Tags(tmp_path / "page.html").all("img")) == 200
    assert (tmp_path / "page.html").stat().st_size < 1_600_000
