"""Steps go from the real loop, through a trace and a dataset, back to the very chat that the planner got."""

import json
import re
import sqlite3
from contextlib import closing

import datasets
import pytest

from pointwright.actions import as_json
from pointwright.agent import Agent, Browser, Hooks
from pointwright.agent.traces.store import Traces
from pointwright.chat import Reply, images_of
from pointwright.data.episodes import Episodes, examples_of, holds_episodes, write_episode_shard, write_episodes
from pointwright.data.exporting import runs_to_export
from pointwright.dataset import Dataset, shard_path, write_dataset
from pointwright.errors import PointwrightError
from pointwright.examples import Answer
from pointwright.geometry import Point

PAGE = """<title>Shop</title><p id=n>0</p><button onclick="n.textContent++">More</button><button>Dead</button>
<select aria-label=Size><option>S<option>M</select><input type=password aria-label=Password>
<button style="position:fixed;left:0;top:200px;width:99px;height:99px" onclick="n.textContent++">Big</button>"""
BIG = {"action": "click", "point": [50, 250]}
DONE = {"action": "done", "success": True}


class Planner:
    """Gives its steps in turn. `on` names the element whose ref to take, and an error is raised."""

    name = "script"

    def __init__(self, *steps):
        self.steps, self.chats = list(steps), []

    def chat(self, chat, sampling):
        if sampling.json_schema is None:
            return Reply("So far, so good.", [], 0, False)
        if isinstance(step := self.steps.pop(0), Exception):
            raise step
        if "on" in step:
            ref = re.search(rf'"{step["on"]}".*? (e\d+)', chat[-1].parts[-1])[1]
            step = {key: value for key, value in step.items() if key != "on"} | {"ref": ref}
        self.chats += [chat] * ("action" in step)
        return Reply(json.dumps({"reason": chat[-1].parts[0].splitlines()[0], "step": step}), [], 0, False)


@pytest.fixture
def record(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site.pages["/"] = PAGE

    def run(*steps, goal="Count", grounder=None, skip=(), **settings):
        planner = Planner(*steps)
        result = Agent(grounder, planner=planner, **settings).run(ui, goal)
        assert result.ok, result.message
        with Traces() as traces:
            return list(examples_of(traces, result.run, source="test", group="shop", skip=skip)), planner.chats

    with Browser.open(site.url, viewport=(480, 320)) as ui:
        yield run


def comparable(chat):
    return [(role, [p if isinstance(p, str) else (p.size, p.tobytes()) for p in parts]) for role, parts in chat]


def chat_of(example):
    return example.moment.prompter.chat(example.moment.situation)


def assert_same_chats(folder, examples, chats):
    write_episode_shard(shard_path(folder, 0, 1, "steps"), examples, {})
    episodes = Episodes(folder)
    assert [comparable(chat_of(each)) for each in episodes] == list(map(comparable, chats))
    for outline, example, chat in zip(episodes.outline(), episodes, chats, strict=True):
        reply = example.moment.prompter.menu.spell(example.reason, example.action)
        assert outline.characters == len(reply) + sum(len(part) for part in chat[1].parts if isinstance(part, str))
        assert outline.images == [image.size for image in images_of(chat)]


def test_a_stored_step_gives_the_chat_that_the_planner_got(record, tmp_path):
    (tmp_path / "AGENTS.md").write_text("Be brief.")
    region = {"action": "screenshot_region", "box": [0, 0, 90, 60]}
    for mode in ("hybrid", "screenshot", "tree"):
        for memory in ("log", "summary", "skip-frame"):
            notes = [{"action": "note", "text": f"{n}\u00bd"} for n in range(3 * (memory == "summary"))]
            steps = [BIG, *notes, BIG if mode == "tree" else region, DONE]
            examples, chats = record(*steps, mode=mode, memory=memory, marks=memory == "log")
            assert_same_chats(tmp_path / mode / memory, examples, chats)
            assert ("So far, so good." in str(chats[-1][1].parts)) == (memory == "summary")


def test_a_shrunken_prompt_and_a_complaint_are_part_of_the_moment(record, tmp_path):
    examples, chats = record(BIG, PointwrightError("The prompt is too long."), {"no": 1}, DONE, memory="skip-frame")
    assert [example.moment.prompter.room for example in examples] == [16_000, 9_600]
    assert "was not acted on" in chats[1][1].parts[-1]
    assert_same_chats(tmp_path / "set", examples, chats)


def test_only_good_steps_are_examples_and_the_rest_are_history(record):
    objections = [None, "Not yet."]
    hooks = Hooks(before_stop=lambda _: objections.pop(), recover=lambda step, _: BIG if step.number == 1 else None)
    more, wait = {"action": "click", "on": "More"}, {"action": "wait", "seconds": 0.01}
    steps = [{"action": "click", "on": "Dead"}, {"action": "click", "ref": "e99"}, more, DONE, more, wait, DONE]
    examples, _ = record(*steps, hooks=hooks, skip={6})
    assert [(each.step, each.action.action) for each in examples] == [(4, "click"), (7, "wait"), (8, "done")]
    history = "".join(map(str, chat_of(examples[-1])[1].parts))
    assert all(words in history for words in ("Nothing changed.", "BAD_REF", "Not yet.", '6. click button "More"'))


def test_an_example_holds_no_grounded_point_and_no_password(record, tmp_path):
    class Finder:
        def locate_all(self, png, descriptions):
            return [Answer("found", Point(50, 250)) for _ in descriptions]

    click = {"action": "click", "element_desc": "the big button"}
    drag = {"action": "drag", "element_desc": "its left", "to": {"element_desc": "its right"}}
    typing = {"action": "type", "on": "Password", "text": "opal-9-sesame"}
    examples, _ = record(click, drag, typing, DONE, goal="Sign in with opal-9-sesame", grounder=Finder())
    assert [as_json(each.action) for each in examples[:2]] == [click, drag]
    assert examples[2].action.text == "{{secret:typed-1}}"
    assert {each.moment.situation.goal for each in examples} == {"Sign in with {{secret:typed-1}}"}
    assert b"sesame" not in (tmp_path / "runs/traces.sqlite").read_bytes()


def test_episodes_are_a_dataset_of_their_own_kind(record, tmp_path):
    examples, _ = record(BIG, DONE, memory="skip-frame", goal="Half \ud83d, nul \0")
    episodes = write_episodes(tmp_path / "steps", examples * 65, {"private": True})
    assert (len(episodes), episodes.private, episodes[128].step, episodes[-1].step) == (130, True, 1, 2)
    assert len({outline.standing for outline in episodes.outline()}) == 1
    other = [examples[0]._replace(reason="Otherwise.")]
    sets = {"a": other, "b": other, "c": examples[:1]}
    a, b, c = (write_episodes(tmp_path / name, each, {}).sha256 for name, each in sets.items())
    assert a == b != c

    rows = datasets.load_dataset("parquet", data_dir=str(episodes.folder), split="train", cache_dir=str(tmp_path / "c"))
    assert [image.size for image in rows[1]["images"]] == [(480, 320)] * 2

    screens = write_dataset(tmp_path / "screens", [], {}).folder
    assert [holds_episodes(each) for each in (episodes.folder, screens, tmp_path / "none")] == [True, False, False]
    with pytest.raises(PointwrightError, match="holds episodes, and screens are needed"):
        Dataset(episodes.folder)
    with pytest.raises(PointwrightError, match="holds screens, and episodes are needed"):
        Episodes(screens)

    with closing(sqlite3.connect("runs/traces.sqlite")) as database, database:
        database.execute("DELETE FROM pointwright_moments")
    with Traces() as traces, pytest.raises(PointwrightError, match="Run the task again"):
        list(examples_of(traces, examples[0].episode, source="", group=""))


def test_export_takes_checked_or_named_runs_and_inspect_counts_them(record, cli, tmp_path):
    def chosen(*names):
        with Traces() as traces:
            return [run.id for run in runs_to_export(traces, names)]

    unchecked = record(DONE)[0][0].episode
    with pytest.raises(PointwrightError, match="1 with no check"):
        chosen()
    checked = record(BIG, DONE, check="exit 0", mode="tree")[0][0].episode
    with pytest.raises(AssertionError, match="No seat"):
        record({"action": "done", "success": False, "message": "No seat."})
    with pytest.raises(PointwrightError, match="ended as gave_up"):
        chosen("last")
    assert chosen() == [checked]

    told = json.loads(cli("trace", "export", unchecked, checked, checked[:8], "--out", "mine", "--json").stdout)
    assert told["runs"] == [unchecked, checked]
    assert (Episodes(tmp_path / "mine").private, (tmp_path / "mine").stat().st_mode & 0o777) == (True, 0o700)
    assert "never overwritten" in cli("trace", "export", "--out", "mine").stderr
    told = json.loads(cli("inspect", "mine", "--json").stdout)
    assert (told["episodes"], told["steps"]) == (2, 3)
    assert (told["by"]["action"], told["by"]["mode"]) == ({"done": 2, "click": 1}, {"tree": 2, "hybrid": 1})
