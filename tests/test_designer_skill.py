"""The designer skill's examples run: tasks with a scripted planner, and recipes at toy size on tiny random models."""

import json
import re
import shutil
from pathlib import Path

import pytest

from pointwright.agent import Agent
from pointwright.agent.task import Task
from pointwright.chat import Reply
from pointwright.cli.pipeline import train_recipe
from pointwright.config import load_settings
from pointwright.models import resolve_model

SKILL = (Path(__file__).parents[1] / "skills" / "skill-multimodal-agent-designer.md").read_text()
TASKS, RECIPES = (re.findall(rf"```yaml\n# {kind}\n(.*?)```", SKILL, re.DOTALL) for kind in ("task", "recipe"))
POSTS = {"Approve": "/invoices/7/approve", "Assign": "/assignments"}
BUTTONS = "".join(
    f"<button onclick=\"fetch('{path}', {{method: 'POST'}})\">{name}</button>" for name, path in POSTS.items()
)


class Planner:
    name = "script"

    def __init__(self, steps):
        self.steps = steps

    def chat(self, chat, sampling):
        step = {"action": "done", "success": True}
        if self.steps:
            line, step = self.steps.pop(0)
            step["ref"] = re.search(rf"\| {line}.* (e\d+)", chat[-1].parts[-1])[1]
        return Reply(json.dumps({"reason": "", "step": step}), [], 0, False)


def click(line):
    return line, {"action": "click"}


@pytest.fixture
def written(site, tmp_path, monkeypatch):
    """Saves an example, with a local application in place of the reader's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    links = "".join(f"<a href='/{name}'>{name}</a> " for name in ("orders", "people", "stock"))
    site.pages |= {
        path: f"<h1>{path}</h1>{links}{BUTTONS}" for path in ("/", "/orders", "/people", "/stock", *POSTS.values())
    }

    def write(text):
        Path("example.yaml").write_text(text.replace("http://localhost:3000", site.url))
        return Path("example.yaml")

    return write


@pytest.mark.parametrize("number", range(3))
def test_each_task_runs_under_its_own_rules(written, site, number):
    if number == 2 and not shutil.which("mousepad"):
        pytest.skip("It needs the package mousepad")
    Path("notes.txt").write_text("Notes\n")
    Path("invoice-is-approved.sh").write_text("#!/bin/sh\n")
    Path("invoice-is-approved.sh").chmod(0o755)
    adds = "textbox", {"action": "type", "text": "The figures", "append": True}
    steps = [
        [click('button "Approve"')],
        [click('button "Assign"')],
        [adds, click('menuitem "File"'), click('menuitem "Save"')],
    ]
    task = load_settings(Task, written(TASKS[number]))
    with task.open_surface() as ui:
        result = Agent(planner=Planner(steps[number]), **task.agent_settings).run(ui, task.goal)
    assert result.ok and result.checked is (task.check and True)
    assert [path for method, path, _ in site.log if method == "POST"] == list(POSTS.values())[number : number + 1]


@pytest.mark.parametrize(("number", "base"), [(0, "tiny_smol"), (1, "tiny_owl"), (2, "tiny_qwen")])
def test_each_recipe_trains(written, screens, request, number, base):
    shutil.copytree(screens.folder, "runs/editor")
    toy = [f"model.base={request.getfixturevalue(base)}", "model.max_pixels=262144", "train.epochs=1", "data.screens=1"]
    toy += ["data.validation_screens=0", "data.heldout_screens=1", "data.viewport=512x384", "data.targets_per_screen=2"]
    done = train_recipe(
        str(written(RECIPES[number])),
        [*toy, "data.scale=1", "data.theme=light", "eval.benchmarks=[heldout]"],
        Path("run"),
    )
    assert resolve_model(done.model).manifest
