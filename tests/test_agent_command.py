"""`pointwright agent` against a really served model. Its weights are random, so this checks the plumbing alone."""

import json

import pytest

from pointwright.agent.traces.store import Traces
from pointwright.models import resolve_model
from pointwright.serve.server import serving


def test_a_task_file_runs_against_a_served_model(cli, site, tiny_smol, tmp_path):
    site.pages["/"] = "<h1>Orders</h1>" + "<p><button>Refresh this order</button></p>" * 300
    (tmp_path / "task.yaml").write_text(f"goal: Refresh an order\nurl: {site.url}\nmax_steps: 9\nviewport: 640x480\n")
    with serving(resolve_model(tiny_smol, max_pixels=512 * 512)) as server:
        done = cli("agent", "--task", "task.yaml", "--endpoint", server.url, "--max-steps", 1, "--json")
    result = json.loads(done.stdout)
    assert result["status"] in ("limit", "unparsable", "done", "gave_up"), done.stderr
    assert (done.returncode, result["tokens"] > 1000) == (result["status"] != "done", True)
    with Traces(tmp_path / "runs/traces.sqlite") as traces:
        (run,) = traces.runs()
    assert (run.header.viewport, run.header.settings["max_steps"], run.result.run) == ((640, 480), 1, result["run"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["Go"], "needs a goal and --url"),
        (["Go", "--url", "localhost:1", "--allow", "Pay"], "element=Pay"),
        (["Go", "--url", "localhost:1", "--secret", "hunter2"], "environment variable that is not set"),
        (["Go", "--url", "localhost:1", "--max-steps", "0"], "max_steps"),
    ],
)
def test_a_mistake_is_one_line(cli, arguments, cause):
    done = cli("agent", *arguments)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, cause in line, "hunter2" in line) == (1, True, False)
