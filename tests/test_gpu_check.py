import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from transformers import Qwen3VLConfig, Qwen3VLForConditionalGeneration

SCRIPT = Path(__file__).parent.parent / "benchmarks/gpu_check.py"


def test_the_gpu_check_passes_at_toy_size(tmp_path, monkeypatch):
    pytest.importorskip("bitsandbytes")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = subprocess.run([sys.executable, SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "runs/bench/gpu-check.json").read_text())
    assert (report["size"], report["failures"]) == ("toy", [])
    assert 0 < report["parity"]["gradient_error"] < 0.05
    assert 0 < report["parity"]["reward_gradient_error"] < 0.05
    assert report["reward"]["share_in_updates"] > 0.5
    assert set(report["memory"]) == {"gpu-16gb", "gpu", "gui-owl", "gpu-80gb"}
    assert set(report["ratios"]) >= {"plain-loop/gpu", "plain-loop/gpu-80gb"}


def test_the_built_in_shape_is_the_published_one(shared):
    built_in = runpy.run_path(SCRIPT.with_name("gpu_check_data.py"))
    ours = Qwen3VLConfig(text_config=built_in["TEXT"], vision_config=built_in["VISION"], tie_word_embeddings=True)
    published = Qwen3VLConfig.from_pretrained(shared / "models/Qwen3-VL-4B-Instruct")
    with torch.device("meta"):
        models = [Qwen3VLForConditionalGeneration(config) for config in (ours, published)]
    assert [(name, weight.shape) for name, weight in models[0].named_parameters()] == [
        (name, weight.shape) for name, weight in models[1].named_parameters()
    ]
    assert ours.text_config.rope_parameters == published.text_config.rope_parameters
