"""Scripted runs check the harness, and say nothing about any model."""

import json
import re
import sys

from pointwright.agent import Agent
from pointwright.chat import Reply
from pointwright.eval.tasks.miniwob import miniwob_cases, page_seeds


def staged(name):
    return next(case for case in miniwob_cases(1) if case.name == name).stage()


class Clicker:
    name = "script"

    def __init__(self, *names):
        self.names, self.prompts = list(names), []

    def chat(self, chat, sampling):
        self.prompts.append(prompt := "\n".join(part for part in chat[-1].parts if isinstance(part, str)))
        step = {"action": "done", "success": True}
        if self.names:
            step = {"action": "click", "ref": re.search(rf'button "{self.names.pop(0)}".* (e\d+)', prompt)[1]}
        return Reply(json.dumps({"reason": "scripted", "step": step}), [], 0, False)


def test_cases_are_browsergyms_in_rounds():
    cases = miniwob_cases()
    assert [case.seed for case in cases] == [n for n in range(5) for _ in range(125)]
    assert [case[:2] for case in miniwob_cases(1)] == [case[:2] for case in cases[:125]]
    assert len({case[:2] for case in miniwob_cases(7)}) == 7 * 125
    assert "miniwob" not in sys.modules
    # From NumPy's RandomState, drawn as BrowserGym draws them.
    assert [drawn[0] for drawn in page_seeds(5)] == [42241, 117355, 585903, 879066, 978218]
    assert [drawn[-1] for drawn in page_seeds(5)] == [879066, 297827, 985772, 991406, 403353]
    assert page_seeds(7)[:5] == page_seeds(5)


def test_the_page_passes_a_run_that_needs_no_approval_and_shows_no_reward(tmp_path):
    with staged("click-test") as trial:
        trial.browser.evaluate("() => { subbtn.textContent = 'Delete' }")  # A name that would ask a person.
        idle = Agent(planner=Clicker(), traces=tmp_path / "traces.db", **trial.settings).run(trial.browser, trial.goal)
        assert idle.ok and not trial.is_over() and not trial.judge(idle).passed

        script = Clicker("Delete")
        result = Agent(planner=script, traces=tmp_path / "traces.db", **trial.settings).run(trial.browser, trial.goal)
        assert trial.is_over() and trial.judge(result).passed
        assert trial.goal == "Click the button." and trial.browser.observe().size == (498, 321)
        assert [prompt.count(trial.goal) for prompt in script.prompts] == [1, 1]
        assert not re.search("reward|Time left|START", "".join(script.prompts))


def test_a_wrong_answer_fails(tmp_path):
    with staged("enter-text") as trial:
        agent = Agent(planner=Clicker("Submit"), traces=tmp_path / "traces.db", **trial.settings)
        assert trial.judge(agent.run(trial.browser, trial.goal)) == (False, "The page gave a reward of -1.")
        assert trial.is_over()


def test_a_drawn_goal_is_put_into_words():
    with staged("use-colorwheel-2") as trial:
        assert trial.goal == "Select the following color #1a6089 with the color picker and hit Submit."


def test_an_episode_on_a_reloaded_page_earns_nothing():
    with staged("click-test") as trial:
        ui = trial.browser
        ui.act({"action": "navigate", "url": "reload"})
        ui.evaluate("() => core.cover_div.click()")
        ui.act({"action": "click", "ref": ui.observe().find(role="button").ref})
        assert ui.evaluate("() => WOB_RAW_REWARD_GLOBAL") == 1
        assert trial.judge(None) == (False, "The task's page was left or reloaded.")
        assert trial.is_over()
