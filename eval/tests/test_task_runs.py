"""The runner, on small local pages. A scripted planner checks the harness, and says nothing about any model."""

import json
import re
from contextlib import contextmanager
from functools import partial
from threading import Barrier

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from pointwright.agent import Browser
from pointwright.agent.aliases import plain
from pointwright.agent.steps import Result
from pointwright.chat import Reply
from pointwright.data.trials import Case, Trial, Unjudgeable, Verdict
from pointwright.engines.connection import Refused
from pointwright.errors import EngineError, PointwrightError
from pointwright.eval.report import Attempted, write_report
from pointwright.eval.tasks.checks import Check, has_words
from pointwright.eval.tasks.own import own_suite, read_tasks
from pointwright.eval.tasks.records import Attempt, Models, Suite, Variant
from pointwright.eval.tasks.results import changes, score
from pointwright.eval.tasks.running import run_cases
from pointwright.eval.tasks.store import Player, Source, Store
from pointwright.grounding.direct import EngineGrounder
from pointwright.models import Identity
from pointwright.scoring import wilson

DONE = {"action": "done", "success": True}
TREE = Variant(mode="tree")


class ByGoal:
    """Takes the steps of whichever goal is in the prompt, and then says that it is done."""

    name = "script"

    def __init__(self, **steps):
        self.steps, self.prompts = steps, []

    def chat(self, chat, sampling):
        self.prompts.append(prompt := "\n".join(str(part) for message in chat for part in message.parts))
        left = next((steps for goal, steps in self.steps.items() if goal in prompt), [])
        step = left.pop(0) if left else DONE
        if isinstance(step, Exception):
            raise step
        step = step() if callable(step) else dict(step)
        if name := step.pop("on", None):
            step["ref"] = re.search(rf'"{name}".*? (e\d+)', prompt)[1]
        return Reply(json.dumps({"reason": "scripted", "step": step}), [], 0, False)


@pytest.fixture(scope="module")
def browser():
    with Browser.open("about:blank", viewport=(320, 240)) as shared:
        yield shared


@pytest.fixture
def case(browser):
    @contextmanager
    def stage(goal, judge, is_over):
        yield Trial(goal, browser, {"max_steps": 3}, judge, is_over)

    return lambda goal, judge=lambda _: Verdict(True), is_over=None: Case(goal, 0, partial(stage, goal, judge, is_over))


def test_runs_are_kept_apart_and_a_stopped_evaluation_goes_on(case, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "AGENTS.md").write_text("The user's own guidance")
    verdicts = [Unjudgeable("No judge is there."), Verdict(True)]

    def judge_later(_):
        if isinstance(verdict := verdicts.pop(0), Exception):
            raise verdict
        return verdict

    note = {"action": "note", "text": "remembered"}
    planner = ByGoal(Alpha=[note], Refusing=[Refused("No images.")], Delta=[EngineError("No answer.")], Omega=[note])
    cases = [
        case("Alpha", lambda _: Verdict(False, "Nothing was booked.")),
        case("Beta", judge_later),
        case("Refusing"),
        case("Delta"),
        case("Omega", is_over=lambda: True),
    ]
    run = partial(run_cases, Suite("mine", cases), TREE, Models(planner=planner), Store(tmp_path / "out"))
    with pytest.raises(PointwrightError, match=r"No answer\. The results so far are in"):
        run()
    assert ["remembered" in prompt for prompt in planner.prompts] == [False, True, False, False, False]
    stored = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("out/cases/tree-log/*.json"))]
    assert [each["outcome"] for each in stored] == ["failed", "unjudged", "unjudged"]

    attempts = run()
    assert [each.outcome for each in attempts] == ["failed", *["passed"] * 4]
    assert (attempts[0].run.status, attempts[0].why, attempts[-1].run.status) == (
        "done",
        "Nothing was booked.",
        "ended",
    )
    assert (attempts[0].run.run, len(planner.prompts)) == (stored[0]["run"]["run"], 9)
    assert not any("own guidance" in prompt for prompt in planner.prompts)
    assert "Alpha" in (tmp_path / "out" / attempts[0].trace).read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["AGENTS.md", "out"]
    assert "remembered" not in capfd.readouterr().err


def test_a_blank_description_is_the_models_failure_and_stops_nothing(case, tmp_path):
    planner = ByGoal(Blank=[{"action": "click", "element_desc": " "}])
    suite = Suite("mine", [case("Blank", lambda _: Verdict(False, "Half a pair: \ud800"))])
    (made,) = run_cases(suite, Variant(), Models(EngineGrounder(None, None, None), planner), Store(tmp_path))
    assert (made.outcome, made.why, "is blank" in planner.prompts[-1]) == ("failed", "Half a pair: ?", True)


def test_cases_run_at_once_and_keep_their_order(tmp_path):
    together = Barrier(3, timeout=10)

    @contextmanager
    def stage():
        together.wait()
        raise Unjudgeable("Its site is down.")
        yield

    suite = Suite("mine", [Case(name, 0, stage) for name in ("../a", "A", "a")])
    attempts = run_cases(suite, TREE, Models(planner=ByGoal()), Store(tmp_path), jobs=3)
    assert [each.task for each in attempts] == ["../a", "A", "a"]
    assert len({path.name.lower() for path in tmp_path.glob("cases/tree-log/*.json")}) == 3
    result = score(suite, TREE, Source(benchmark="mine"), attempts)
    assert (result.n, result.accuracy, result.interval, result.unjudged) == (0, None, None, 3)


def test_other_weights_or_sites_are_never_mixed_in(tmp_path):
    def source(name="a", weights="1", **setup):
        identity = Identity(name=name, weights_sha256=weights, dialect="smolvlm", max_pixels=1)
        return Source(benchmark="webarena", grounder=Player.of(identity, "http://one"), setup=setup)

    store = Store(tmp_path)
    store.begin(source(weights="wrong"))
    store.begin(source(shop="x"))
    store.keep(TREE, Case("one", 0, None), Attempt(task="one", seed=0, outcome="passed"))
    store.begin(source("moved", judge="big"))
    for other, cause in [(source(weights="2"), "model"), (source(shop="y"), "shop"), (source(judge="small"), "judge")]:
        with pytest.raises(PointwrightError, match=f"another {cause}"):
            store.begin(other)
    assert store.judged(TREE, Case("one", 0, None)).passed
    assert store.judged(Variant(mode="tree", marks=True), Case("one", 0, None)) is None


def result_of(rows, variant=TREE):
    """`rows` holds a letter for each seed of each task: passed, failed or unjudged."""
    outcomes, run = {"p": "passed", "f": "failed", "u": "unjudged"}, Result(run="ab", status="limit", steps=4)
    attempts = [
        Attempt(task=task, seed=seed, outcome=outcomes[letter], why="<i>why", run=run, trace=f"traces/{seed}.html")
        for task, letters in rows.items()
        for seed, letter in enumerate(letters)
    ]
    return score(Suite("mine", []), variant, Source(benchmark="mine"), attempts)


def test_figures_leave_out_what_was_not_judged_and_the_report_links_each_run(tmp_path):
    a, b = result_of({"<b>one": "ppp", "two": "pfu"}), result_of({"<b>one": "fpp", "two": "upp"})
    assert (a.n, a.correct, a.unjudged, a.causes, a.cost.steps) == (5, 4, 1, {"limit": 1}, 4)
    assert ([each.correct for each in a.seeds.values()], a.groups["two"].n) == ([2, 1, 1], 2)
    assert (a.interval, a.interval_over_tasks) == (wilson(4, 5), wilson(1.6, 2))
    assert "would make it 66.7%" in a.notes[-1]
    paired = changes(a, b)
    assert (paired.n, paired.fixed_cases, paired.broken_cases) == (4, [("two", 1)], [("<b>one", 0)])

    sides = {"base": Attempted(a, tmp_path / "tasks/base"), "tuned": Attempted(b, tmp_path / "tasks/a #1")}
    write_report(tmp_path / "report.html", [], None, sides)
    page = (tmp_path / "report.html").read_text()
    assert 'href="tasks/base/traces/2.html"' in page
    assert 'href="tasks/a%20%231/traces/0.html"' in page
    assert ("<b>one" in page, "<i>why" in page, "&lt;i&gt;why" in page) == (False, False, True)


def test_each_part_of_a_check_reads_the_environment(browser, site):
    rows = "".join(f"<p>Row {number} of a very long page" for number in range(900))
    site.pages["/orders/12"] = """<p>Unsaved: 142 items<br><label>City <input value=Oslo></label>
        <label><input type=checkbox checked> Aisle</label><iframe srcdoc="In a frame"></iframe><p hidden>Paid"""
    site.pages |= {"/long": f"{rows}<p>The end", "/broken": (503, {"Content-Type": "text/plain"})}

    site.pages["/dropped"] = (302, {"Location": "/dropped"})

    def faults(**check):
        check = Check(**check)
        return " ".join([*check.faults_of_page(browser), *check.faults_of_server(browser)])

    browser.act({"action": "navigate", "url": f"{site.url}/orders/12"})
    fields = {"city": "oslo", "Aisle": "Yes"}
    assert faults(text=["142 ITEMS", "in a frame"], no_text="Paid", url="/orders/12", fields=fields) == ""
    wrong = faults(text=["saved", "42", "Paid"], no_text="item", url="/orders/1", fields={"City": "Os", "Seat": ""})
    assert len(re.findall('does not hold|holds "item"|is "Oslo", not|no field', wrong)) == 7
    fetches = [{"url": f"{site.url}/long", "text": "The end"}, {"url": f"{site.url}/gone"}]
    assert faults(fetch=fetches) == f"{site.url}/gone answers with status 404."
    with pytest.raises(Unjudgeable, match="status 503"):
        faults(fetch={"url": f"{site.url}/broken", "no_text": "Order"})
    assert faults(no_text="Order") == "The last page answers with status 503."
    with pytest.raises(Unjudgeable, match="gives no page"):
        faults(fetch={"url": f"{site.url}/dropped", "no_text": "Order"})
    browser.act({"action": "navigate", "url": f"{site.url}/gone"})
    assert faults(no_text="Order") == "The last page answers with status 404."
    site.pages |= {"/all": (302, {"Location": "/login?next=/all"}), "/login": "Sign in", "/login?next=/all": "Sign in"}
    with pytest.raises(Unjudgeable, match="leads to"):
        faults(fetch={"url": f"{site.url}/all", "no_text": "Order"})
    assert 'does not hold "/all"' in faults(url="/all")
    as_json = 'data:application/json,{"city":"M\\u00fcnchen","paid":true}'
    check = Check(fetch={"url": "/", "text": ['"city": "München"', '"paid":true']})
    assert list(check.fetch[0].model_copy(update={"url": as_json}).faults(browser)) == []


@pytest.mark.parametrize(
    ("check", "status", "message", "passes"),
    [
        ({"answer": "42"}, "done", "It costs $42.", True),
        ({"answer": "42"}, "done", "It costs $42.50", False),
        ({"answer": "42"}, "done", "It is -42, in order A-41", False),
        ({"answer": "42"}, "done", "It is order A-42", True),
        ({"answer": "42"}, "limit", "The limit of 42 steps was reached.", False),
        ({"answer": "東京"}, "done", "行き先は東京です", True),
        ({"gives_up": True}, "gave_up", "", True),
        ({"gives_up": True}, "needs_person", "", False),
    ],
)
def test_an_answer_is_whole_words_at_the_right_end(check, status, message, passes):
    assert any(Check(**check).faults_of_end(Result(run="", status=status, message=message))) != passes


def test_own_tasks_are_judged_by_their_sites(site, tmp_path):
    site.pages |= {
        "/": "<form method=post action=/order><button>Go</button></form>",
        "/order": "Thanks",
        "/all": "None",
    }
    click = {"action": "click", "on": "Go"}

    def order_arrives():
        site.pages["/all"] = "One order"
        return DONE

    def site_fails():
        site.pages["/"] = (502, {"Content-Type": "text/plain"})
        return DONE

    ordered = {"fetch": {"url": "/all", "text": "One order"}}
    tasks = [
        {"goal": "Allowed", "check": ordered | {"text": "Thanks"}, "permissions": {"allow": [{"request": "/order"}]}},
        {"goal": "Again", "check": ordered},
        {"goal": "Forbidden", "check": {"text": "Thanks"}},
        {"goal": "Falling", "check": {"text": "Thanks"}},
        {"goal": "Fallen", "check": {"text": "Thanks"}},
    ]
    (tmp_path / "tasks.yaml").write_text(yaml.safe_dump([{"url": site.url, "viewport": "320x240"} | t for t in tasks]))
    planner = ByGoal(Allowed=[click, order_arrives], Forbidden=[click], Falling=[site_fails])
    attempts = run_cases(own_suite(tmp_path / "tasks.yaml"), TREE, Models(planner=planner), Store(tmp_path / "out"))
    assert [each.outcome for each in attempts] == ["passed", "unjudged", "failed", "unjudged", "unjudged"]
    causes = ["", "holds before the agent", "Permissions held back POST", "went down", "status 502"]
    assert all(cause in each.why for cause, each in zip(causes, attempts, strict=True)), attempts
    assert [path for method, path, _ in site.log if method == "POST"] == ["/order"]


def test_judging_sends_nothing_that_was_held_back_and_one_fault_is_enough(site, tmp_path):
    retrying = "<button onclick=\"setInterval(() => fetch('/order', {method: 'POST'}), 20)\">Go</button>"
    site.pages |= {"/": retrying, "/all": (401, {"Content-Type": "text/plain"})}
    task = {"url": site.url, "goal": "Order", "check": {"text": "Thanks", "fetch": {"url": "/all", "text": "One"}}}
    (tmp_path / "tasks.yaml").write_text(yaml.safe_dump(task))
    planner = ByGoal(Order=[{"action": "click", "on": "Go"}])
    (made,) = run_cases(own_suite(tmp_path / "tasks.yaml"), TREE, Models(planner=planner), Store(tmp_path / "out"))
    assert (made.outcome, [path for method, path, _ in site.log if method == "POST"]) == ("failed", [])


TASK = "url: localhost:1\ngoal: Go\n"


def test_a_file_is_read_as_people_save_it(tmp_path):
    text = f"{TASK}max_steps: 5\nsecrets: {{KEY: null}}\ncheck:\n  answer: [042, No]\n  gives_up: false\n"
    (tmp_path / "plain.yaml").write_text(text)
    (tmp_path / "windows.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    (task,) = read_tasks(tmp_path / "windows.yaml")
    assert (task.name, task.check.answer, task.max_steps, task.secrets) == ("task-1", ("042", "No"), 5, {"KEY": None})
    assert own_suite(tmp_path / "plain.yaml").setup == own_suite(tmp_path / "windows.yaml").setup


def test_tasks_share_keys_by_a_merge_and_json_escapes_are_whole(tmp_path):
    first = r'&first {url: a.test, goal: Go, check: {fields: {Mood: "\ud83d\ude00"}}}'
    (tmp_path / "tasks.yaml").write_text(f"- {first}\n- {{<<: *first, goal: Stay}}")
    assert [(each.goal, each.check.fields["Mood"]) for each in read_tasks(tmp_path / "tasks.yaml")] == [
        ("Go", "😀"),
        ("Stay", "😀"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no tasks"),
        (TASK, "`check` is missing"),
        (TASK + "check: touch ran", "runs no commands"),
        (TASK + "check: {text: a}\ncommands: {before_stop: touch ran}", "runs no commands"),
        (TASK + "check: !!python/object/apply:os.system [touch ran]", "not valid YAML"),
        ("{url: 'http://me:pass@a.test', goal: Go, check: {text: a}}", "holds a password"),
        (TASK + "check: {}", "check is empty"),
        (TASK + "check: {txt: a}", "Use `check.text`"),
        (TASK + "check: {text: ' '}", "would match anything"),
        (TASK + "check: {fetch: {url: 'javascript:alert(1)'}}", "must be a path"),
        ("[&a {name: a, url: a.test, goal: Go, check: {text: a}}, *a]", "2 tasks named 'a'"),
        ("[" * 3000, "nested too deeply"),
        ("#" * 2_000_001, "Split it"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "tasks.yaml").write_text(text)
    with pytest.raises(PointwrightError, match=cause):
        read_tasks(tmp_path / "tasks.yaml")


KEYS = st.sampled_from(["url", "goal", "name", "text", "fetch", "fields", "answer", "secrets", "permissions", "allow"])
VALUES = st.recursive(st.text(max_size=6), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=4)


@settings(max_examples=30)
@given(st.dictionaries(KEYS, VALUES, max_size=2), st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_file_gives_tasks_or_one_message(tmp_path_factory, keys, check):
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    path.write_text(yaml.safe_dump({"url": "a.test", "goal": "Go", "check": check} | keys))
    try:
        assert len(read_tasks(path)) == 1
    except PointwrightError as error:
        assert "any.yaml" in str(error)


@given(st.text(min_size=1, max_size=8).filter(plain))
def test_any_words_are_found_between_spaces(words):
    assert has_words(f"before {plain(words)} after", words)
