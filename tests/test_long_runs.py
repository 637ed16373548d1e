"""Killed, copied and spread over processes, a run still ends with the same weights."""

import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from pointwright.dataset import Dataset

# Each process then computes alike, so that only the rounding of sums can differ.
ENV = os.environ | {"OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def recipe(tiny_smol):
    data = ["data.screens=11", "data.validation_screens=3", "data.heldout_screens=1"]
    train = ["epochs=4", "screens_per_step=3", "crops=0.3", "validations=2", "checkpoint_minutes=0"]
    return ["train", "smoke", f"model.base={tiny_smol}", *data, *(f"train.{each}" for each in train)]


def finish(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=ENV, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def launcher(command):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = ["launch", "--multi_gpu", "--num_processes", 2, "--main_process_port", port, "--no_python"]
    return [Path(command).with_name("accelerate"), *launch, command]


def outcome(run):
    manifest = json.loads((run / "model/manifest.json").read_text())
    return load_file(run / "model/adapter/adapter_model.safetensors"), manifest["losses"], manifest["validation"]


@pytest.fixture(scope="module")
def home(command, recipe, tmp_path_factory):
    """Holds the run `whole`, and the run `killed`, which was killed in its second epoch."""
    folder = tmp_path_factory.mktemp("runs")
    finish(command, *recipe, "--out", "whole", cwd=folder)
    shutil.copytree(folder / "whole", folder / "killed", ignore=shutil.ignore_patterns("model", "logs"))
    with subprocess.Popen([command, *recipe, "--out", "killed"], cwd=folder, env=ENV) as process:
        while process.poll() is None and not list(folder.glob("killed/checkpoints/step-*[5-9].pt")):
            time.sleep(0.005)
        process.kill()
    assert 1 <= len(list(folder.glob("killed/checkpoints/step-*"))) <= 3
    assert not (folder / "killed/model").exists()
    return folder


def test_the_same_command_resumes_exactly(command, recipe, home, tmp_path):
    shutil.copytree(home / "killed", tmp_path / "runs/smoke")
    log = finish(command, *recipe, cwd=tmp_path).stderr
    assert "Going on from step" in log
    assert "Rendering" not in log
    (weights, *record), (expected, *expected_record) = outcome(tmp_path / "runs/smoke"), outcome(home / "whole")
    torch.testing.assert_close(weights, expected, atol=0, rtol=0)
    assert record == expected_record


def test_two_processes_go_on_from_a_copy_to_one_processs_weights(command, recipe, home, tmp_path):
    shutil.copytree(home / "killed", tmp_path / "copy")
    done = finish(*launcher(command), *recipe, "--out", "copy", "--json", cwd=tmp_path)
    assert json.loads(done.stdout) == {"model": "copy/model"}
    assert done.stderr.count("on 2 x cpu") == 1
    assert "Going on from step" in done.stderr
    (weights, losses, validation), (expected, expected_losses, scores) = map(
        outcome, (tmp_path / "copy", home / "whole")
    )
    assert losses == pytest.approx(expected_losses, rel=2e-3)
    assert [each["targets"] for each in validation] == [each["targets"] for each in scores]
    ours, theirs = (
        torch.cat([side[name].flatten() for name in expected if "lora_B" in name]) for side in (weights, expected)
    )
    assert (ours - theirs).norm() < 0.02 * theirs.norm()


def test_two_processes_go_through_rounds_on_fresh_screens(command, tiny_smol, tmp_path):
    rounds = [f"rounds.{each}" for each in ("count=2", "screens=3", "samples=64", "screens_per_step=2")]
    options = [f"model.base={tiny_smol}", "train.epochs=0", "data.validation_screens=2"]
    finish(*launcher(command), "train", "smoke", *options, *rounds, "--out", "run", cwd=tmp_path)
    each = json.loads((tmp_path / "run/model/manifest.json").read_text())["rounds"]["each"]
    assert [(one["screens"], one["kept"] > 0) for one in each] == [(3, True)] * 2
    pictures = [screen.fingerprint for number in (1, 2) for screen in Dataset(tmp_path / f"run/data/round-{number}")]
    assert len(set(pictures)) == 6
