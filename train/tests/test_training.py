"""What training hands over."""

import dataclasses
import json
import shutil
import subprocess
import sys

import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pointwright.dataset import write_dataset
from pointwright.errors import PointwrightError
from pointwright.examples import Target
from pointwright.geometry import Box
from pointwright.grounding import Grounder
from pointwright.manifest import Manifest
from pointwright.models import resolve_model
from pointwright.train.adapter import Adapter
from pointwright.train.learner import summed_loss
from pointwright.train.lessons import prepare_lesson, teachable_targets
from pointwright.train.loop import train
from pointwright.train.mixture import Ingredient
from pointwright.train.settings import TrainSettings
from pointwright.vlm.network import Network

SETTINGS = TrainSettings(epochs=3, learning_rate=1e-2, screens_per_step=2, lora_rank=4, lora_alpha=8)
each_architecture = pytest.mark.parametrize("tiny_model", ["tiny_smol", "tiny_qwen", "tiny_qwen25"], indirect=True)


def tune(base, mixture, folder, **changes):
    train(base, mixture, SETTINGS.model_copy(update=changes), folder / "model", folder)
    return resolve_model(folder / "model")


@pytest.fixture(scope="module")
def smol(tiny_smol):
    return resolve_model(tiny_smol, max_pixels=512 * 512)


@pytest.fixture(scope="module")
def tuned(tiny_model, screens, tmp_path_factory):
    return tune(tiny_model, [Ingredient(screens)], tmp_path_factory.mktemp("run"))


@torch.no_grad()
def loss_of(network, screen):
    return summed_loss(network, [prepare_lesson(screen, network.tokenizer)]).item()


def base_plus_adapter(base, tuned):
    network = Network.load(base, torch.float32)
    PeftModel.from_pretrained(network.module, tuned.folder / "adapter")
    return network


def test_the_merged_weights_are_the_base_plus_the_adapter(tiny_model, tuned, screens):
    before, merged = (loss_of(Network.load(each, torch.float32), screens[0]) for each in (tiny_model, tuned))
    assert merged < before * 0.95
    assert merged == pytest.approx(loss_of(base_plus_adapter(tiny_model, tuned), screens[0]), rel=0.005)


def test_the_manifest_records_how_it_was_made(tiny_model, tuned, screens):
    manifest = tuned.manifest
    assert (manifest.base_model, manifest.dialect) == (tiny_model.name, tiny_model.dialect.name)
    assert (tuned.dialect.max_pixels, manifest.data_sha256) == (1024 * 1024, screens.sha256)
    assert len(manifest.losses) == 6
    assert manifest.libraries["torch"] in torch.__version__
    assert str(tiny_model.folder.parent) not in (tuned.folder / "README.md").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"weights_sha256": "0"}, "not the ones"), ({"dialect": "other"}, "dialect"), ({"format_version": 99}, "Upgrade")],
)
def test_a_folder_that_contradicts_its_manifest_is_refused(tuned, tmp_path, change, message):
    folder = shutil.copytree(tuned.folder, tmp_path / "copy")
    (folder / "manifest.json").write_text(json.dumps(tuned.manifest.model_dump() | change))
    with pytest.raises(PointwrightError, match=message):
        resolve_model(folder)


@pytest.mark.parametrize(
    "later", [{}, *({"format_version": n, "validation": [{"step": 0, "accuracy": 0.5, "targets": 8}]} for n in (2, 3))]
)
def test_a_manifest_of_an_earlier_version_opens_whole(tmp_path, later):
    stored = {
        "format_version": 1,
        "base_model": "HuggingFaceTB/SmolVLM-256M-Instruct",
        "base_revision": "d039ab0d",
        "dialect": "smolvlm",
        "max_pixels": 262144,
        "weights_sha256": "aa",
        "data_sha256": "bb",
        "libraries": {"torch": "2.14.0"},
        "training": {"epochs": 2},
        "losses": [2.5, 1.0],
    } | later
    (tmp_path / "manifest.json").write_text(json.dumps(stored))
    stored["validation"] = [each | {"decisions": 0} for each in stored.get("validation", [])]
    assert (
        Manifest.read(tmp_path).model_dump(mode="json")
        == {"decisions": 0, "calibration": None, "rounds": None} | stored
    )


@each_architecture
@pytest.mark.parametrize("everything", [False, True])
def test_adapter_gradients_equal_those_of_one_question_a_row(tiny_model, screens, everything):
    network = Network.load(tiny_model, torch.float32)
    changes = {"gradient_checkpointing": everything, "tower": everything}
    weights = Adapter(network, SETTINGS.model_copy(update=changes)).weights
    assert sum("vis" not in name and "connector" not in name for name in weights) == 3 * 7 * 2
    assert any("vis" in name for name in weights) == everything
    for weight in weights.values():
        torch.nn.init.normal_(weight, std=0.05)

    def gradients(batches):
        network.module.zero_grad()
        for batch in batches:
            summed_loss(network, [prepare_lesson(screen, network.tokenizer) for screen in batch]).backward()
        assert all(weight.grad.any() for weight in weights.values())
        return torch.cat([weight.grad.flatten() for weight in weights.values()])

    pair = [dataclasses.replace(s, targets=teachable_targets(s, tiny_model.dialect)[:2]) for s in list(screens)[:2]]
    apart = gradients([[dataclasses.replace(screen, targets=(t,))] for screen in pair for t in screen.targets])
    assert (gradients([pair]) - apart).norm() < 1e-4 * apart.norm()


def test_what_only_the_connector_learnt_reaches_the_served_model(smol, screens, tmp_path):
    tuned = tune(smol, [Ingredient(screens)], tmp_path, tower=True, epochs=1)
    name = "model.connector.modality_projection.proj.weight"
    base, learnt = (load_file(each.folder / "model.safetensors") for each in (smol, tuned))
    only_connector = Network.load(smol)
    only_connector.module.load_state_dict({name: learnt[name]}, strict=False)
    only_connector.module.save_pretrained(shutil.copytree(smol.folder, tmp_path / "connector"))
    assert not torch.equal(base[name], learnt[name])
    before, after = (
        Grounder.load(folder).locate(screens[0].image, "Save") for folder in (smol.folder, tmp_path / "connector")
    )
    assert before.confidence != after.confidence


@pytest.mark.parametrize("tiny_model", ["tiny_qwen"], indirect=True)
def test_a_qlora_adapter_is_merged_into_16_bits_and_answers_alike_in_a_new_process(tiny_model, screens, tmp_path):
    pytest.importorskip("bitsandbytes")
    tuned = tune(tiny_model, [Ingredient(screens, validation=screens)], tmp_path, four_bit=True, validations=2)
    plain = tune(tiny_model, [Ingredient(screens)], tmp_path / "plain", epochs=1)
    assert tuned.manifest.losses[0] != plain.manifest.losses[0]
    assert {each.dtype for each in load_file(tuned.folder / "model.safetensors").values()} == {torch.bfloat16}
    assert "quantization_config" not in (tuned.folder / "config.json").read_text()
    script = """
import sys, torch
from pathlib import Path
from pointwright.dataset import Dataset
from pointwright.models import resolve_model
from pointwright.train.learner import summed_loss
from pointwright.train.lessons import prepare_lesson
from pointwright.vlm.network import Network
network = Network.load(resolve_model(sys.argv[1]), torch.float32)
print(summed_loss(network, [prepare_lesson(Dataset(Path(sys.argv[2]))[0], network.tokenizer)]).item())
"""
    reloaded = float(subprocess.check_output([sys.executable, "-c", script, tuned.folder, screens.folder]))
    assert reloaded == pytest.approx(loss_of(base_plus_adapter(tiny_model, tuned), screens[0]), rel=0.005)
    assert reloaded < 0.95 * loss_of(Network.load(tiny_model, torch.float32), screens[0])


def labelled(screens, folder, box):
    return write_dataset(
        folder, [dataclasses.replace(screen, targets=(Target("Save", box, "text"),)) for screen in screens], {}
    )


@pytest.mark.parametrize("helps", [True, False])
def test_the_best_candidate_is_handed_over_even_if_it_is_the_untuned_model(smol, screens, tmp_path, capsys, helps):
    # The untuned model sometimes clicks, and training teaches it always to refuse.
    refusals = labelled(screens, tmp_path / "refusals", None)
    validation = refusals if helps else labelled(screens, tmp_path / "anywhere", Box(0, 0, *screens[0].size))
    mixture = [Ingredient(refusals, validation=validation)]
    tuned = tune(smol, mixture, tmp_path, epochs=8, learning_rate=3e-2, validations=2)
    scores = {each.step: each.accuracy for each in tuned.manifest.validation}
    assert 0 < scores[0] < 1
    assert scores == {0: scores[0], 8: helps, 16: helps}
    grounder = Grounder.load(tuned.folder)
    clicks = sum(grounder.locate(screen.image, "Save").found for screen in screens)
    assert clicks / len(screens) == pytest.approx(0 if helps else scores[0])
    for text in (capsys.readouterr().err, (tuned.folder / "README.md").read_text()):
        assert ("UNTUNED" in text) != helps
    assert (tuned.folder / "adapter-last/adapter_model.safetensors").exists() != helps
    logs = EventAccumulator(str(tmp_path / "logs")).Reload()
    assert {each.step: each.value for each in logs.Scalars("validation/accuracy")} == pytest.approx(scores)
    assert [each.value for each in logs.Scalars("train/loss")] == pytest.approx(tuned.manifest.losses, abs=1e-4)


def test_a_time_budget_ends_training(smol, screens, tmp_path):
    settings = SETTINGS.model_copy(update={"epochs": 10**6, "minutes": 0.02})
    steps = train(smol, [Ingredient(screens)], settings, tmp_path / "model", tmp_path).steps
    assert [step.seconds >= 1.2 for step in steps] == [False] * (len(steps) - 1) + [True]
