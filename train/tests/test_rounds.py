"""Rounds from start to finish. The target is half of the screen, so that a random model hits it sometimes."""

from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from pointwright.dataset import Dataset, write_dataset
from pointwright.errors import PointwrightError
from pointwright.eval.report import write_report
from pointwright.geometry import Box
from pointwright.manifest import Candidate, Manifest
from pointwright.models import resolve_model
from pointwright.train.loop import Mining, train
from pointwright.train.mixture import Ingredient
from pointwright.train.reward import Reinforcer
from pointwright.train.settings import RoundSettings, TrainSettings
from pointwright.train.validation import Examiner

LEFT, RIGHT, SPECK = Box(0, 0, 320, 400), Box(321, 0, 640, 400), Box(4, 4, 14, 14)
TRAIN = TrainSettings(epochs=0, learning_rate=1e-2, lora_rank=4, gradient_checkpointing=False, checkpoint_minutes=0)
ROUNDS = RoundSettings(count=2, screens=9, screens_per_step=1, learning_rate=1e-2)


@pytest.fixture(scope="module")
def run(tiny_smol, screens, tmp_path_factory):
    base, made = resolve_model(tiny_smol, max_pixels=512 * 512), {}

    def labelled(box, copies=1):
        if (box, copies) not in made:
            own = [replace(each, targets=tuple(replace(it, box=box) for it in each.targets)) for each in screens]
            made[box, copies] = write_dataset(tmp_path_factory.mktemp("labelled"), own * copies, {})
        return made[box, copies]

    def go(folder, fresh=LEFT, exam=LEFT, epochs=0, asked=None, mix=(), **changes):
        def supply(number, weights):
            (asked if asked is not None else {})[number] = weights
            return labelled(fresh, changes.get("screens", ROUNDS.screens) // len(screens))

        mixture = [Ingredient(labelled(exam), 1, labelled(exam)), *(Ingredient(labelled(box)) for box in mix)]
        settings, rounds = TRAIN.model_copy(update={"epochs": epochs}), ROUNDS.model_copy(update=changes)
        train(base, mixture, settings, folder / "model", folder, mining=Mining(rounds, supply))
        return Manifest.read(folder / "model")

    with pytest.MonkeyPatch.context() as patch:  # What a tiny model learns in a few steps must not hang on the CPU.
        patch.setattr("pointwright.vlm.network.fastest_dtype", lambda _: torch.float32)
        yield go


def adapter(folder, name="adapter"):
    return load_file(folder / "model" / name / "adapter_model.safetensors")


@pytest.fixture(scope="module")
def whole(run, tmp_path_factory):
    folder, asked = tmp_path_factory.mktemp("whole"), {}
    return folder, run(folder, asked=asked), asked


def test_reward_moves_the_clicks_into_the_box_and_each_round_is_reported(whole):
    folder, manifest, asked = whole
    first, second = manifest.rounds.each
    assert sum(first.found.values()) == 36
    assert min(second.pass_rates.values()) > max(first.pass_rates.values()) + 0.2
    assert asked == {1: {}, 2: first.next_weights}
    assert [each.step for each in manifest.validation] == [0, second.first_step, len(manifest.losses)]
    write_report(folder / "report.html", [], manifest)
    page = (folder / "report.html").read_text()
    assert page.count("<tr>") == 4
    assert "All rounds are done." in page


def test_a_run_stopped_within_a_round_goes_on_exactly(run, whole, tmp_path, monkeypatch):
    step, lives = Reinforcer.step, iter(range(4))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(Reinforcer, "step", lambda *arguments: (next(lives), step(*arguments))[1])
        run(tmp_path)
    assert run(tmp_path).losses == whole[1].losses
    torch.testing.assert_close(adapter(tmp_path), adapter(whole[0]), atol=0, rtol=0)


def test_a_round_that_lowers_validation_is_not_handed_over_and_ends_the_rounds(run, tmp_path):
    misleading = {"fresh": LEFT, "screens": 45, "objective": "answers", "temperature": 3}
    manifest = run(tmp_path, exam=RIGHT, epochs=6, count=5, patience=1, **misleading)
    (only,) = manifest.rounds.each
    assert only.result.accuracy < max(each.accuracy for each in manifest.validation)
    assert "stopped rising" in manifest.rounds.ending
    assert f"step {only.first_step} of" in manifest.verdict
    assert adapter(tmp_path).keys() == adapter(tmp_path, "adapter-last").keys()


def test_data_that_is_too_hard_stops_the_rounds_and_plain_training_is_kept(run, tmp_path):
    with pytest.raises(PointwrightError, match=r"Nothing was trained.*too hard"):
        run(tmp_path / "fresh", fresh=SPECK, samples=2)
    manifest = run(tmp_path, fresh=SPECK, exam=RIGHT, epochs=12, temperature=0.1, mix=[RIGHT], samples=2)
    (only,) = manifest.rounds.each
    assert "too hard" in manifest.rounds.ending
    assert only.screens == 9 + 3
    suspects = [target for screen in Dataset(tmp_path / "suspects/round-1") for target in screen.targets]
    assert [each.box for each in suspects] == [SPECK] * only.found["suspect"]


def test_the_time_budget_ends_the_rounds(run, tmp_path):
    manifest = run(tmp_path, count=50, minutes=1e-6)
    assert (len(manifest.losses), manifest.rounds.each[0].screens) == (1, 1)
    assert "time budget" in manifest.rounds.ending


@pytest.mark.parametrize(("fresh", "kept_as"), [(SPECK, "adapter-last"), (LEFT, "adapter-plain")])
def test_plain_weights_that_lost_in_validation_are_kept(run, tmp_path, monkeypatch, fresh, kept_as):
    monkeypatch.setattr(Examiner, "examine", lambda _, step: Candidate(step=step, accuracy=1 / (step + 1), targets=1))
    run(tmp_path, fresh=fresh, epochs=1, count=1, minutes=1e-6)
    moved = [
        any(each.any() for key, each in adapter(tmp_path, name).items() if "lora_B" in key)
        for name in ("adapter", kept_as)
    ]
    assert moved == [False, True]
