"""What ends a run before any weights load, and what stops one later."""

import dataclasses
import shutil

import pytest
import torch

from pointwright.cli.recipes import load_recipe
from pointwright.dataset import write_dataset
from pointwright.errors import PointwrightError
from pointwright.examples import Screen, Target
from pointwright.geometry import Box, Size
from pointwright.models import Model, resolve_model
from pointwright.train.checkpoints import Checkpoint, Checkpoints, History, Step
from pointwright.train.estimate import GIB, Needs
from pointwright.train.loop import train
from pointwright.train.mixture import Ingredient
from pointwright.train.settings import RoundSettings, TrainSettings

FULL_HD = Screen("wide", b"", Size(1920, 1080), "mock", "g", (Target("Save", Box(0, 0, 90, 40), "text"),), "f")


@pytest.fixture
def weightless(tiny_qwen, tmp_path):
    """Loading its weights would raise something other than a refusal."""
    folder = shutil.copytree(tiny_qwen, tmp_path / "base", ignore=shutil.ignore_patterns("*.safetensors"))
    (folder / "model.safetensors").write_text("not weights")
    return resolve_model(folder)


def refusal(base, dataset, folder, **settings):
    with pytest.raises(PointwrightError) as refused:
        train(base, [Ingredient(dataset)], TrainSettings(**settings), folder / "model", folder)
    assert not (folder / "model").exists()
    return str(refused.value)


@pytest.mark.parametrize(
    ("screens", "message"),
    [
        ([], "has no screens"),
        ([dataclasses.replace(FULL_HD, targets=())], "no target at all"),
        ([FULL_HD], "The screen wide of"),
    ],
)
def test_data_that_cannot_be_trained_on(weightless, tmp_path, screens, message):
    dataset = write_dataset(tmp_path / "data", screens, {})
    assert message in refusal(weightless, dataset, tmp_path, tokens_per_batch=2050)


def test_too_little_disk(weightless, screens, tmp_path):
    assert "GiB of disk" in refusal(weightless, screens, tmp_path, lora_rank=10**11)


def test_a_busy_gpu_is_refused_by_the_name_of_what_holds_it(weightless, fake_nvidia_smi, monkeypatch):
    listing = "0, GPU-a, Card, 24564, 1024, 580.1, 8.9\nGPU-a, 4242, 22000, VLLM::EngineCore\nGPU-b, 7, 900, elsewhere"
    for key, value in fake_nvidia_smi(listing).items():
        monkeypatch.setenv(key, value)
    with pytest.raises(PointwrightError, match=r"the rest: VLLM::EngineCore \(pid 4242, 22000 MiB\)\. Or"):
        Needs(weightless, TrainSettings()).check_devices(RoundSettings())


@pytest.mark.parametrize(("name", "card_gib"), [("gpu-16gb", 14), ("gpu", 20), ("gui-owl", 20), ("gpu-80gb", 76)])
def test_a_recipes_estimate_fits_its_card(shared, tiny_qwen, name, card_gib):
    recipe, folder = load_recipe(name)[1], shared / "models/Qwen3-VL-4B-Instruct"
    dialect = resolve_model(tiny_qwen, max_pixels=recipe.model.max_pixels).dialect
    assert card_gib / 3 < Needs(Model(name, folder, None, dialect, "", None), recipe.train).gpu_bytes / GIB < card_gib


def test_a_checkpoint_of_another_recipe_or_dataset_or_a_damaged_one(weightless, screens, tmp_path):
    folder = tmp_path / "checkpoints"
    stored = Checkpoint(History([Step(1, 1, 1)]), {}, {})
    Checkpoints(folder, weightless, [Ingredient(screens)], TrainSettings(), RoundSettings()).save(stored)
    assert "another train.learning_rate" in refusal(weightless, screens, tmp_path, learning_rate=1)
    assert "another dataset" in refusal(weightless, write_dataset(tmp_path / "data", [FULL_HD], {}), tmp_path)
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes()[:300])
    assert "is damaged" in refusal(weightless, screens, tmp_path)


def test_a_checkpoint_of_the_first_version_opens_whole(weightless, screens, tmp_path):
    stored = {"format_version": 1, "origin": {"train.seed": 0}, "steps": torch.tensor([[0.5, 7, 2]])}
    stored |= {"candidates": [{"step": 0, "accuracy": 0.25, "targets": 8}], "best_weights": {}}
    torch.save(stored | {"weights": {}, "optimizer": {}}, tmp_path / "step-000000001.pt")
    history = (
        Checkpoints(tmp_path, weightless, [Ingredient(screens)], TrainSettings(), RoundSettings()).latest().history
    )
    assert (history.steps, history.candidates[0].targets) == ([Step(0.5, 7, 2, 0)], 8)


def test_a_loss_that_is_not_finite_stops_the_run_and_the_last_good_checkpoint_stays(tiny_smol, screens, tmp_path):
    base, options = resolve_model(tiny_smol), {"epochs": 4, "learning_rate": 1e30, "checkpoint_minutes": 0}
    assert "not finite" in refusal(base, screens, tmp_path, **options)
    kept = Checkpoints(
        tmp_path / "checkpoints", base, [Ingredient(screens)], TrainSettings(**options), RoundSettings()
    ).latest()
    assert kept.history.steps
    assert all(torch.isfinite(weight).all() for weight in kept.weights.values())
