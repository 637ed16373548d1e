"""`eval tasks` through the command, with a scripted planner behind a real server. It says nothing about any model."""

import json
import threading
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pointwright.chat import Reply
from pointwright.cli import evaluation
from pointwright.cli.comparison import compare_tasks
from pointwright.cli.eval_commands import evaluate
from pointwright.cli.task_suites import sliced, without_password
from pointwright.data.booking import cases
from pointwright.data.trials import Case
from pointwright.errors import PointwrightError
from pointwright.eval.tasks.records import Suite
from pointwright.examples import Answer
from pointwright.grounding import Grounder
from pointwright.manifest import Manifest
from pointwright.models import Identity


def done(message):
    return json.dumps({"reason": "scripted", "step": {"action": "done", "success": True, "message": message}})


class Looker(BaseHTTPRequestHandler):
    """Knows the price only when it is sent a picture."""

    def do_GET(self):
        self.reply({"data": [{"id": "looker"}]})

    def do_POST(self):
        sees = b"data:image/" in self.rfile.read(int(self.headers["Content-Length"]))
        self.server.asked += 1
        self.reply({"choices": [{"message": {"content": done("42" if sees else "No idea")}}]})

    def reply(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def planner():
    with ThreadingHTTPServer(("127.0.0.1", 0), Looker) as server:
        server.asked, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_modes_are_compared_and_finished_ones_are_reused(cli, site, planner, tmp_path, monkeypatch):
    site.pages["/"] = "<h1>Prices</h1>"
    (tmp_path / "mine.yaml").write_text(f"url: {site.url}\ngoal: Read the price\ncheck: {{answer: 42}}\n")
    first = cli("eval", "tasks", "--data", "mine.yaml", "--planner", planner.url, "--mode", "tree")
    assert (first.returncode, "0 of 1" in first.stdout, "No idea" in first.stdout) == (0, True, True), first.stderr
    folder = tmp_path / "runs/eval/tasks"
    assert folder.stat().st_mode & 0o077 == 0

    options = ["--data", "mine.yaml", "--planner", planner.url, "--out", folder, "--mode", "tree", "--mode", "hybrid"]
    result = json.loads(cli("eval", "tasks", *options, "--json").stdout)
    other = result["others"]["hybrid-log"]
    assert (result["benchmark"], result["correct"], result["planner"]["name"]) == ("tasks", 0, "looker")
    assert (other["accuracy"], other["paired"]["fixed"], planner.asked) == (1, 1, 2)
    assert f'href="{other["cases"][0]["trace"]}"' in (folder / "report.html").read_text()
    assert compare_tasks(folder, folder / "result.json").n == 1

    monkeypatch.chdir(tmp_path)
    with pytest.raises(PointwrightError, match="another planner"):
        evaluate("tasks", tmp_path / "mine.yaml", planner=planner.url, planner_model="other", out=folder)


def test_the_booking_site_goes_on_with_more_seeds(tmp_path, capsys):
    def runs(seeds):
        evaluate("tasks", only=["confirm-email"], scripted=True, seeds=seeds, out=tmp_path, as_json=True)
        result = json.loads(capsys.readouterr().out)
        assert (result["correct"], result["model"], "no model's result" in result["notes"][0]) == (seeds, None, True)
        return result["cases"]

    assert runs(1) == runs(2)[:1]


def test_a_model_that_acts_gets_the_ten_tasks_by_default(tmp_path, monkeypatch, capsys):
    identity = Identity(name="idle", weights_sha256="0", dialect="smolvlm", max_pixels=1)

    def subject(decisions):
        return evaluation.Subject(identity, None, Manifest.model_construct(decisions=decisions), None)

    assert (evaluation.is_due_for_tasks(subject(0)), evaluation.is_due_for_tasks(subject(9))) == (False, True)
    monkeypatch.setenv("POINTWRIGHT_CHROMIUM", str(tmp_path / "missing"))
    assert not evaluation.is_due_for_tasks(subject(9))
    assert "left out. Chromium does not start" in capsys.readouterr().err


class Boaster(Grounder):
    identity = Identity(name="boaster", weights_sha256="0", dialect="smolvlm", max_pixels=512 * 512)

    def chat(self, chat, sampling):
        return Reply(done("All done"), [], 0, False)

    def locate_all(self, image, instructions, *, zoom=None):
        return [Answer("absent") for _ in instructions]


def test_tasks_follow_grounding_and_a_claim_of_success_fails(screens, tmp_path, monkeypatch):
    monkeypatch.setattr(cases, "TASKS", {"tokyo": cases.TASKS["tokyo"]})
    subject = evaluation.Subject(Boaster.identity, None, None, lambda: nullcontext(Boaster()))
    (clicks, _), (tasks, page) = evaluation.evaluate(
        subject, ["heldout"], screens.folder, tmp_path, False, 1, tasks=True
    )
    assert (clicks.benchmark, tasks.causes, tasks.model) == ("heldout", {"done": 1}, Boaster.identity)
    assert (page, "Wrongly said that it was done" in page.read_text()) == (tmp_path / "tasks/report.html", True)


@pytest.mark.parametrize(
    ("benchmark", "options", "cause"),
    [
        (None, {"seeds": 5}, "--seeds is for tasks, miniwob"),
        ("tasks", {"zoom": False}, "--zoom is for heldout"),
        ("webarena", {"jobs": 2}, "--jobs is for"),
        ("miniwob", {"site": ["A=b"]}, "--site is for webarena"),
        ("tasks", {"mode": ["pixels"]}, "'hybrid'"),
        ("tasks", {"planner_model": "big"}, "Give that too"),
        ("tasks", {"data": "mine.yaml", "seeds": 2}, "have no seeds"),
        ("tasks", {"only": ["nothing"]}, "No task matches"),
        ("tasks", {"scripted": True, "model": "mine"}, "Give it no model"),
        ("webarena", {}, "needs its task files"),
        ("webarena", {"data": "x", "site": ["http://shop"]}, "NAME=URL"),
        ("webarena", {"mode": ["tree", "hybrid"]}, "changes the sites"),
    ],
)
def test_options_that_do_not_apply_are_refused(benchmark, options, cause):
    with pytest.raises(PointwrightError, match=cause):
        evaluate(benchmark, **options)


def test_a_slice_keeps_every_seed_and_says_that_it_is_one():
    suite = Suite("mine", [Case(name, seed, None) for seed in (0, 1) for name in ["2", "10", "11", "a[1]", "ab"]])

    def names(only, limit=None):
        return " ".join(case.name for case in sliced(suite, only, limit).cases)

    assert (names(["0-10"]), names(["a[1]"]), names(["a*", "11"], 2)) == ("2 10 2 10", "a[1] a[1]", "11 a[1] 11 a[1]")
    assert "1 of 5 tasks" in sliced(suite, [], 1).notes[0]
    assert sliced(suite, [], 5) is suite
    assert without_password("https://me:p@ss@shop.test/v1/?key=1") == "https://shop.test/v1"
