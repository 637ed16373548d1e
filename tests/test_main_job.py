"""Synthesize, train, serve and evaluate the real SmolVLM through the command."""

import json
import os
import signal
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from pointwright.dataset import Dataset

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def home(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("my prøject")
    arguments = ["run", "smoke", "eval.zoom=false", "--remember", "--json"]  # Zoom would double the time.
    done = subprocess.run([command, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == json.loads((folder / "runs/smoke/report.json").read_text())
    return folder


@contextmanager
def started(command, *arguments, cwd):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([command, *map(str, arguments)], cwd=cwd, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def test_a_run_leaves_a_model_and_a_report(home):
    run = home / "runs/smoke"
    report = json.loads((run / "report.json").read_text())
    base, tuned = report["base"]["heldout"], report["tuned"]["heldout"]
    manifest = json.loads((run / "model/manifest.json").read_text())
    assert base["n"] == tuned["n"] == 12
    assert base["model"]["weights_sha256"] != tuned["model"]["weights_sha256"] == manifest["weights_sha256"]
    assert len(manifest["base_revision"]) == 40
    assert (run / "model/adapter/adapter_model.safetensors").is_file()
    assert {path.name for path in run.glob("[!.]*") if path.is_dir()} == {"data", "logs", "model", "predictions"}
    assert "base_model: HuggingFaceTB/SmolVLM-256M-Instruct" in (run / "model/README.md").read_text()
    assert "Training loss" in (run / "report.html").read_text()


def test_a_finished_run_is_not_overwritten_and_the_cache_works_offline(home, cli):
    done = cli("run", "smoke", "eval.zoom=false", "--out", home / "runs/smoke", env={"HF_HUB_OFFLINE": "1"})
    assert done.returncode == 1
    assert "never overwritten" in done.stderr


def test_eval_uses_a_running_server_only_for_its_weights(home, command, tiny_smol):
    def ask(*arguments):
        done = subprocess.run([command, *map(str, arguments), "--json"], cwd=home, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), done.stderr

    trained = json.loads((home / "runs/smoke/report.json").read_text())["tuned"]["heldout"]
    del trained["latency"]
    with started(command, "serve", "--port", 0, "--json", cwd=home) as server:
        url = json.loads(server.stdout.readline())["url"]
        port = url.rpartition(":")[2]
        same, log = ask("eval", "heldout", "--no-zoom", "--port", port)
        assert "which holds these weights" in log
        assert same.items() >= trained.items()
        assert "Base" in (home / same["report"]).read_text()

        other, log = ask("eval", "heldout", "--no-zoom", "--port", port, "--model", tiny_smol)
        assert "holds another model" in log
        assert other["model"]["name"] == str(tiny_smol)
        assert ask("eval", "heldout", "--no-zoom", "--endpoint", url)[0].items() >= trained.items()

        (home / "shot.png").write_bytes(Dataset(home / "runs/smoke/data/heldout")[0].image)
        grounded, _ = ask("ground", "shot.png", "Save", "Open", "--endpoint", url, "--draw", "marked.png")
        assert (home / "marked.png").read_bytes() != (home / "shot.png").read_bytes()
        assert grounded["calibrated"] is False
        assert [result["instruction"] for result in grounded["results"]] == ["Save", "Open"]

        server.send_signal(signal.SIGINT)
        assert server.wait(30) == 130
        assert "embedded transformers engine" in server.stderr.read()
    rescored, _ = ask("eval", "heldout", "--predictions", "runs/smoke/predictions/tuned-heldout.jsonl")
    assert rescored["groups"] == trained["groups"]


@pytest.mark.parametrize(("screens", "busy"), [(5000, "chrom"), (8, None)])
def test_ctrl_c_leaves_no_child_and_no_model(command, tiny_smol, tmp_path, screens, busy):
    overrides = [f"model.base={tiny_smol}", f"data.screens={screens}", "train.epochs=1000"]
    with started(command, "run", "smoke", *overrides, cwd=tmp_path) as process:
        parent = psutil.Process(process.pid)
        if busy:
            while process.poll() is None and not list(tmp_path.glob("runs/smoke/data/train/*.parquet")):
                psutil.wait_procs([parent], 0.1)
            assert any(busy in child.name() for child in parent.children(recursive=True))
        else:
            next(line for line in process.stderr if "LoRA weights" in line)
        family = parent.children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
        assert process.wait(60) == 130
        assert process.stderr.read().splitlines() in (["Stopped."], ["Writing to runs/smoke.", "Stopped."])
    assert not [child for child in psutil.wait_procs(family, 10)[1] if child.status() != psutil.STATUS_ZOMBIE]
    assert not list(tmp_path.glob("runs/smoke/*model*"))


def test_a_wheel_built_from_the_sdist_holds_every_source_file_and_recipe(tmp_path):
    subprocess.run([sys.executable, "-m", "uv", "build", "--quiet", "--out-dir", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    sources = [
        path for path in ROOT.glob("[a-z]*/pointwright/**/*.*") if not {"__pycache__", "SKILL.md"} & {*path.parts}
    ]
    expected = {Path(*path.relative_to(ROOT).parts[1:]).as_posix() for path in sources}
    expected |= {f"pointwright/cli/configs/{path.name}" for path in ROOT.glob("configs/*.yaml")}
    assert {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("pointwright/")} == expected
