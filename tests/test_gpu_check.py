import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parent.parent / "benchmarks/gpu_check.py"


def test_the_gpu_check_passes_at_toy_size(shared, tmp_path, monkeypatch):
    pytest.importorskip("bitsandbytes")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    command = [sys.executable, SCRIPT, "--files", shared / "models/Qwen3-VL-4B-Instruct"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "runs/bench/gpu-check.json").read_text())
    assert (report["size"], report["failures"]) == ("toy", [])
    assert 0 < report["parity"]["gradient_error"] < 0.05
    assert set(report["memory"]) == {"gpu-16gb", "gpu", "gui-owl", "gpu-80gb"}
    assert set(report["ratios"]) >= {"plain-loop/gpu", "plain-loop/gpu-80gb"}
