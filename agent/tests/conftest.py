"""A scripted planner checks the harness. Its runs say nothing about any model."""

import json
import re
from contextlib import ExitStack

import pytest

from pointwright.agent import Agent, Browser
from pointwright.agent.traces.store import Traces
from pointwright.chat import Reply, images_of


class Script:
    """Replies with each step in turn, then with `done`. A step's `on` is the name of the element to take the ref of.

    A step can also be raw text, or a function of the prompt that gives a step.
    """

    name = "script"

    def __init__(self, *steps):
        self.steps, self.prompts, self.images, self.schemas = list(steps), [], [], []

    def chat(self, chat, sampling):
        prompt = "\n".join(part for message in chat for part in message.parts if isinstance(part, str))
        self.prompts.append(prompt)
        self.images.append(images_of(chat))
        self.schemas.append(sampling.json_schema)
        if sampling.json_schema is None:
            return Reply(f"Prose number {len(self.prompts)}.", [], 0, False)
        step = self.steps.pop(0) if self.steps else {"action": "done", "success": True}
        step = step(prompt) if callable(step) else step
        if isinstance(step, dict) and "on" in step:
            ref = re.search(rf'\| \w+ "{re.escape(step["on"])}"(?: in ".*?")? (e\d+)', prompt)[1]
            step = {key: value for key, value in step.items() if key != "on"} | {"ref": ref}
        return Reply(step if isinstance(step, str) else json.dumps({"reason": "scripted", "step": step}), [], 0, False)


class Watcher:
    """A person who gives these answers in turn, and then says no."""

    def __init__(self, *answers):
        self.answers, self.questions = list(answers), []

    def approve(self, question):
        return self.take_over(question) or "no"

    def take_over(self, reason):
        self.questions.append(reason)
        answer = self.answers.pop(0) if self.answers else None
        return answer() if callable(answer) else answer


@pytest.fixture
def watcher():
    return Watcher


@pytest.fixture
def browse(site, tmp_path, monkeypatch):
    """Opens a browser on the site's front page, which is this HTML. Traces and notes go to the test's folder."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def open_page(html, **options):
            site.pages["/"] = html
            return stack.enter_context(Browser.open(site.url, **options))

        yield open_page


@pytest.fixture
def play():
    """Runs an agent through scripted steps. Returns its result, its stored steps and the script."""

    def run(ui, *steps, goal="Do the job", grounder=None, **options):
        script = Script(*steps)
        result = Agent(grounder, planner=script, **options).run(ui, goal)
        with Traces(options.get("traces")) as traces:
            return result, traces.steps(result.run), script

    return run
