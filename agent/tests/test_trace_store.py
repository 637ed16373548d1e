"""The same store in SQLite and in a real Postgres."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from secrets import token_hex

import psycopg
import pytest

from pointwright.agent.memory import Recall
from pointwright.agent.menu import Menu
from pointwright.agent.moment import Moment
from pointwright.agent.observation import Dialog, Observation
from pointwright.agent.outcome import Outcome
from pointwright.agent.prompt import Prompter, Situation
from pointwright.agent.secrets import Secret, Secrets
from pointwright.agent.steps import Locator, Result, Step
from pointwright.agent.traces.database import FORMAT, MOMENTS, NoTraces
from pointwright.agent.traces.ledger import Ledger
from pointwright.agent.traces.store import Header, Traces
from pointwright.errors import PointwrightError

PASSWORD = "hunter2-opal"
HEADER = Header(goal="Order", url="http://localhost/", scale=1, viewport=(1280, 720))


@pytest.fixture(scope="module")
def postgres():
    found = [*filter(None, [shutil.which("initdb")]), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not found:
        pytest.skip("Postgres is not installed")
    programs = Path(found[0]).resolve().parent
    # It refuses to run as root, and no other user can enter pytest's folders.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, f"{folder}/password") if user else ():
            shutil.chown(path, "nobody")

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=folder, check=True, **user)

        run("initdb", "-U", "ada", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--locale=C", "--no-sync")
        run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "start")
        try:
            yield f"postgresql://ada:{PASSWORD}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "kept" / "traces.sqlite")
    server, name = request.getfixturevalue("postgres"), f"test_{token_hex(4)}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


def test_any_text_comes_back_as_it_was(place):
    odd = "nul \0, half \ud83d, whole 😀, '; -- %s :name"
    outcome = Outcome("OK", "delivered", "app", odd, writes=[odd])
    step = Step(number=1, reason=odd, action={"action": "type", "text": odd}, targets=[Locator(name=odd)])
    header = HEADER.model_copy(update={"goal": odd})
    with Traces(place) as traces:
        run = traces.begin(header)
        traces.save(run, step, b"\0first")
        step.outcome = outcome
        traces.save(run, step, b"second")
        assert (traces.find("last").result.status, traces.find("last").result.steps) == ("running", 1)
        traces.end(header, Result(run=run, status="done", message=odd), b"end")
    with Traces(place, create=False) as traces:
        (stored,) = traces.steps(run)
        assert (stored.reason, stored.action["text"], stored.targets[0].name) == (odd, odd, odd)
        assert (stored.outcome.message, list(stored.outcome.writes)) == (odd, [odd])
        assert (traces.find(run).header.goal, traces.find(run).result.message) == (odd, odd)
        assert (traces.screenshot(run, 1), traces.screenshot(run)) == (b"\0first", b"end")


def test_a_run_is_found_by_a_unique_start(place):
    with Traces(place) as traces:
        runs = [traces.begin(HEADER) for _ in range(17)]
        assert [run.id for run in traces.runs()] == runs[::-1]
        assert traces.find(runs[3][:10].upper()).id == runs[3]
        with pytest.raises(PointwrightError, match="Several runs"):
            traces.find(max("0123456789abcdef", key=[run[0] for run in runs].count))
        for name in ("", "%", "\0", "zz"):
            with pytest.raises(PointwrightError, match="no run"):
                traces.find(name)


def test_writers_make_one_store_at_once_and_one_gets_each_row(place):
    together = threading.Barrier(4, timeout=60)

    def write(_):
        together.wait()
        with Traces(place) as traces:
            run = traces.begin(HEADER)
            for number in range(10):
                traces.save(run, Step(number=number, reason=run))
            together.wait()
            ledger = Ledger(traces, traces.runs()[0].id)
            return [key for key in "abcdefgh" if ledger.enter(key, run)]

    with ThreadPoolExecutor(4) as pool:
        taken = [key for keys in pool.map(write, range(4)) for key in keys]
    assert sorted(taken) == list("abcdefgh")
    with Traces(place) as traces:
        assert [[step.reason == run.id for step in traces.steps(run.id)] for run in traces.runs()] == [[True] * 10] * 4


def test_a_newer_format_is_refused(place):
    with Traces(place) as traces, traces.transaction() as database:
        database.execute(FORMAT.update().values(version=3))
    for create in (True, False):
        with pytest.raises(PointwrightError, match=r"format version 3.*Upgrade") as refusal:
            Traces(place, create=create)
        assert PASSWORD not in str(refusal.value)


def test_format_1_is_read_as_it_is_and_a_writer_upgrades_it(place):
    def versions(traces):
        with traces.transaction() as database:
            return list(database.scalars(FORMAT.select()))

    with Traces(place) as traces:
        old = traces.begin(HEADER)
        traces.save(old, Step(number=1, reason="Old"), b"old")
        with traces.transaction() as database:  # Nothing else tells the two apart.
            MOMENTS.drop(database)
            database.execute(FORMAT.update().values(version=1))
    for create, version in [(False, 1), (True, 2), (True, 2)]:
        with Traces(place, create=create) as traces:
            assert (traces.steps(old)[0].reason, traces.screenshot(old, 1)) == ("Old", b"old")
            assert (traces.moment(old, 1), traces.runs_with_moments(), versions(traces)) == (None, set(), [version])

    seen = Observation("s1", "", "", b"now", 1, [], "nul \0, half \ud83d", dialog=Dialog("alert", "A tree"))
    situation = Situation("Go", seen, Recall([], [(1, b"before")]))
    with Traces(place) as traces:
        run = traces.begin(HEADER)
        for number, png in enumerate([b"before", b"now"], 1):
            traces.save(run, Step(number=number), png)
        moment = Moment(Prompter("tree", Menu(["done"], True, False, False), False, 900), situation)
        traces.save_moment(run, 2, moment, Secrets({}))
        traces.hide_learned(run, Secrets({"PIN": Secret("tree")}))
        stored = traces.moment(run, 2)
    assert (stored.prompter, stored.pngs()) == (moment.prompter, [b"now", b"before"])
    assert (stored.situation.seen.text, stored.situation.seen.dialog.message) == (seen.text, "A {{secret:PIN}}")


def test_reading_makes_no_store(place, tmp_path):
    for _ in range(2):
        with pytest.raises(NoTraces):
            Traces(place, create=False)
    assert not (tmp_path / "kept").exists()


def test_the_file_is_private_and_another_file_is_left_alone(tmp_path):
    with Traces(tmp_path / "traces.sqlite"):
        assert (tmp_path / "traces.sqlite").stat().st_mode & 0o777 == 0o600
    (notes := tmp_path / "notes.txt").write_text("mine " * 100)
    with pytest.raises(PointwrightError, match="not a database"):
        Traces(notes)
    assert notes.read_text() == "mine " * 100


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ada:{password}@{host}/missing",
        "postgres://ada:wrong-{password}@{host}/postgres",
        "postgresql://ada@{host}/missing?password={password}",
        "postgresql://ada:with@{password}@{host}/postgres",
        "postgresql://ada:{password}",
        "postgresql:/ada:{password}@{host}/postgres",
        "mysql://ada:{password}@{host}/postgres",
        "user=ada password={password}",
    ],
)
def test_no_message_holds_the_password(postgres, url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PointwrightError) as refusal:
        Traces(url.format(password=PASSWORD, host=postgres.partition("@")[2]))
    assert "opal" not in str(refusal.value)
    assert not list(tmp_path.iterdir())


ORDERING = """
import json, re, sys
from pointwright.agent import Agent, Browser
from pointwright.chat import Reply

class Planner:
    name = "script"
    def chat(self, chat, sampling):
        prompt = " ".join(part for message in chat for part in message.parts if isinstance(part, str))
        step = {"action": "click", "ref": re.search(r'button "Go" (e\\d+)', prompt)[1]}
        return Reply(json.dumps({"reason": "", "step": step}), [], 0, False)

with Browser.open(sys.argv[1], timeout=100) as ui:
    Agent(planner=Planner(), traces=sys.argv[2], permissions={"allow": [{"action": "write"}]}).run(ui, "Order")
"""


def test_a_kill_between_intent_and_outcome_leaves_unknown(place, site, tmp_path):
    post = "const r = new XMLHttpRequest(); r.open('POST', '/orders', false); r.send();"
    post += " for (const until = Date.now() + 5000; Date.now() < until; );"
    site.pages["/"] = f'<button onclick="{post}">Go</button>'
    with subprocess.Popen([sys.executable, "-c", ORDERING, site.url, place], cwd=tmp_path) as agent:
        while agent.poll() is None and ("POST", "/orders", "") not in site.log:
            time.sleep(0.02)
        agent.kill()
    assert agent.returncode == -signal.SIGKILL
    with Traces(place, create=False) as traces:
        run = traces.find("last")
        (step,) = traces.steps(run.id)
        assert traces.screenshot(run.id, 1).startswith(b"\x89PNG")
    assert (run.result.status, step.outcome.delivery, step.outcome.retry) == ("running", "unknown", "unsafe")
