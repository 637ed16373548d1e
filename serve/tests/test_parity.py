"""The parity check against real gateways whose engines hold, or are set up for, something else."""

import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

from pointwright.cli.doctor_endpoint import ask_endpoint
from pointwright.engines.embedded import EmbeddedEngine
from pointwright.grounding import Grounder
from pointwright.manifest import Manifest
from pointwright.models import hash_weights, resolve_model
from pointwright.ports import claim_port
from pointwright.serve.gateway import create_gateway
from pointwright.serve.parity import compare
from pointwright.serve.server import listening

ONE_TILE = 512 * 512


def tune(base, folder, strength):
    """A model whose new weights are in the connector alone."""
    shutil.copytree(base, folder)
    weights = load_file(folder / "model.safetensors")
    (connector,) = (weight for name, weight in weights.items() if "connector" in name)
    connector += strength * connector.std() * torch.randn(connector.shape, generator=torch.Generator().manual_seed(0))
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    record = {"base_revision": None, "data_sha256": "", "libraries": {}, "training": {}, "losses": []}
    Manifest(
        base_model=str(base), dialect="smolvlm", max_pixels=ONE_TILE, weights_sha256=hash_weights(folder), **record
    ).write(folder)
    return resolve_model(folder)


def probes_of(held, claimed, dtype=torch.bfloat16):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pointwright.vlm.network.fastest_dtype", lambda _: dtype)
        engine = EmbeddedEngine(held)
    with claim_port() as listener, listening(create_gateway(engine, claimed, "embedded"), listener) as url:
        return ask_endpoint(url, Grounder.connect(url), claimed)


def bare(probes):
    """As from a server that gives only text."""

    def texts(replies):
        return [replace(reply, tokens=[], prompt_tokens=0) for reply in replies]

    return [replace(probe, replies=texts(probe.replies), free_replies=texts(probe.free_replies)) for probe in probes]


@pytest.fixture(autouse=True)
def reference_in_fp32(monkeypatch):
    monkeypatch.setattr("pointwright.vlm.network.fastest_dtype", lambda _: torch.float32)


@pytest.fixture(scope="module")
def base(tiny_smol):
    return resolve_model(tiny_smol, max_pixels=ONE_TILE)


@pytest.fixture(scope="module")
def served_base(base):
    return probes_of(base, base)


def test_rounding_is_no_drift_even_for_a_random_model(base, served_base):
    parity = compare(base, served_base)
    assert (parity.drifts, parity.unchecked) == ([], [])
    assert parity.mean_logprob_gap > 0
    assert compare(base, bare(served_base)).drifts == []


def test_a_server_that_ignores_a_slight_adapter_is_caught(base, served_base, tmp_path):
    (drift,) = compare(tune(base.folder, tmp_path / "tuned", 0.1), served_base).drifts
    assert "answers like the untuned" in drift


def test_other_weights_are_caught_with_or_without_log_probabilities(base, served_base, tmp_path):
    other = replace(tune(base.folder, tmp_path / "tuned", 3), manifest=None)
    assert "log-probabilities are off" in compare(other, served_base).drifts[0]
    assert "more than a near tie" in compare(other, bare(served_base)).drifts[0]


def test_an_engine_with_another_pixel_cap_is_caught(base):
    wanted = resolve_model(base.folder, max_pixels=4 * ONE_TILE)
    (drift,) = compare(wanted, probes_of(base, wanted, torch.float32)).drifts
    assert "resizes screenshots" in drift


def test_an_engine_with_another_template_is_caught(base, tmp_path):
    folder = shutil.copytree(base.folder, tmp_path / "other")
    for path in folder.glob("chat_template.*"):
        path.write_text(path.read_text().replace("Assistant:", "Assistant says:"))
    (drift,) = compare(base, probes_of(resolve_model(folder, max_pixels=ONE_TILE), base, torch.float32)).drifts
    assert "chat template differs" in drift
