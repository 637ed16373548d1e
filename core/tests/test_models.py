"""Which models are accepted, and which dialect they get."""

import pytest
from transformers import (
    Gemma3Config,
    Idefics3Config,
    Lfm2VlConfig,
    LlavaConfig,
    Qwen2_5_VLConfig,
    Qwen3_5Config,
    Qwen3VLConfig,
)

from pointwright import hub
from pointwright.errors import PointwrightError
from pointwright.files import read_json, write_json
from pointwright.manifest import Manifest
from pointwright.models import hash_weights, resolve_model


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Stands in for the hub. Weights reach the returned folder only when they are asked for."""

    def download(name, patterns, revision=None):
        if "model*.safetensors" in patterns:
            (tmp_path / "model.safetensors").write_bytes(b"weights")
        return tmp_path

    def save(config):
        config.save_pretrained(tmp_path)
        return tmp_path

    monkeypatch.setattr(hub, "download", download)
    return save


@pytest.mark.parametrize(
    ("config", "name", "wanted", "dialect"),
    [
        (Qwen3VLConfig(), "Qwen/Qwen3-VL-4B-Instruct", None, "qwen3-vl"),
        (Qwen3VLConfig(), "Qwen/Qwen3-VL-4B-Instruct", "computer_use", "computer_use"),
        (Qwen3VLConfig(), "mPLUG/GUI-Owl-1.5-4B-Instruct", None, "computer_use"),
        (Qwen3VLConfig(), "mplug/gui-owl-1.5-8b-instruct", None, "computer_use"),
        (Qwen3VLConfig(), "mPLUG/GUI-Owl-1.5-4B-Instruct", "qwen3-vl", "qwen3-vl"),
        (Qwen2_5_VLConfig(), "Qwen/Qwen2.5-VL-7B-Instruct", None, "qwen2.5-vl"),
        (Idefics3Config(vision_config={"image_size": 512}), "HuggingFaceTB/SmolVLM-256M-Instruct", None, "smolvlm"),
    ],
)
def test_an_untuned_model_speaks_its_own_dialect_unless_told_otherwise(publish, config, name, wanted, dialect):
    publish(config)
    assert resolve_model(name, dialect=wanted).identity.dialect == dialect


@pytest.mark.parametrize(("stored", "other"), [("qwen3-vl", "computer_use"), ("computer_use", "qwen3-vl")])
def test_a_tuned_model_speaks_its_manifests_dialect_whatever_its_name(publish, stored, other):
    folder, name = publish(Qwen3VLConfig()), "someone/GUI-Owl-1.5-tuned"
    resolve_model(name)
    record = {"base_model": "base", "base_revision": None, "dialect": stored, "max_pixels": 100_000}
    hashes = {"weights_sha256": hash_weights(folder), "data_sha256": ""}
    Manifest(**record, **hashes, libraries={}, training={}, losses=[]).write(folder)
    assert resolve_model(name).dialect.name == resolve_model(folder).dialect.name == stored
    assert resolve_model(folder, dialect=other).dialect.name == other


@pytest.mark.parametrize(
    ("config", "dialect", "message"),
    [
        (Qwen3VLConfig(), "computer-use", "does not speak 'computer-use'.* qwen3-vl or computer_use"),
        (Qwen3VLConfig(), "", "does not speak ''"),
        (Qwen2_5_VLConfig(), "computer_use", "Set the dialect to qwen2.5-vl"),
        (Qwen3_5Config(), None, "linear_attention layers.* leak"),
        (Qwen3_5Config(), "qwen3-vl", "linear_attention layers.* leak"),
        (Lfm2VlConfig(text_config={"num_hidden_layers": 2, "full_attn_idxs": [1]}), None, "conv layers.* leak"),
        (Gemma3Config(), None, "sliding_attention layers"),
        (Qwen2_5_VLConfig(use_sliding_window=True, max_window_layers=2), None, "sliding_attention layers"),
        (Idefics3Config(vision_config={"image_size": 512}, text_config={"model_type": "mistral"}), None, "sliding"),
        (Idefics3Config(vision_config={"image_size": 384}), None, "without 512 px tiles"),
        (LlavaConfig(), None, r"unsupported model \(llava\)"),
    ],
)
def test_a_refusal_is_one_line_and_comes_before_the_weights(publish, config, dialect, message):
    folder = publish(config)
    with pytest.raises(PointwrightError, match=message) as refusal:
        resolve_model("someone/model", dialect=dialect)
    assert "\n" not in str(refusal.value)
    assert not list(folder.glob("*.safetensors"))


def test_a_flat_config_is_read_and_a_window_counts_only_in_use(publish):
    path = publish(Qwen2_5_VLConfig()) / "config.json"
    flat = {"model_type": "qwen2_5_vl", "num_hidden_layers": 28, "sliding_window": 32768, "use_sliding_window": False}
    write_json(path, flat)
    assert resolve_model("someone/model").text_config["num_hidden_layers"] == 28
    write_json(path, read_json(path) | {"use_sliding_window": True})
    with pytest.raises(PointwrightError, match="sliding_attention"):
        resolve_model("someone/model")
