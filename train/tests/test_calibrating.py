from dataclasses import replace
from random import Random
from statistics import fmean

import pytest

from pointwright.dataset import write_dataset
from pointwright.examples import Answer
from pointwright.geometry import Box, Point, Size
from pointwright.grounding import Grounder
from pointwright.grounding.looks import Looks
from pointwright.models import resolve_model
from pointwright.scoring import is_correct
from pointwright.train.calibrating import fit_calibration
from pointwright.train.loop import train
from pointwright.train.mixture import Ingredient
from pointwright.train.settings import TrainSettings

SIZE, BOX = Size(1000, 1000), Box(90, 90, 110, 110)


def click(sureness, *, right):
    return Answer("found", Point(100 if right else 200, 100), sureness)


def overconfident(rng, count):
    """A model that is right as often as the cube of its sureness, and whose second look is right 9 times in 10."""
    for sureness in (rng.uniform(0.2, 0.99) for _ in range(count)):
        first, second = click(sureness, right=rng.random() < sureness**3), click(0.5, right=rng.random() < 0.9)
        yield Looks(SIZE, SIZE, first, second), BOX


@pytest.mark.parametrize("zoomed", [False, True])
def test_confidence_matches_accuracy_on_new_answers(zoomed):
    rng = Random(0)
    calibration = fit_calibration(list(overconfident(rng, 1000)))
    trials = [looks if zoomed else Looks(SIZE, SIZE, looks.first) for looks, _ in overconfident(rng, 4000)]
    answers = sorted((looks.answer(calibration) for looks in trials), key=lambda answer: answer.confidence)
    for start in range(0, 4000, 1000):
        part = answers[start : start + 1000]
        accuracy = fmean(is_correct(answer, BOX) for answer in part)
        assert fmean(answer.confidence for answer in part) == pytest.approx(accuracy, abs=0.07)


@pytest.mark.parametrize("right", [False, True])
def test_a_few_answers_of_one_kind_never_give_certainty(right):
    looks = Looks(SIZE, SIZE, click(1.0, right=right))
    confidence = looks.answer(fit_calibration([(looks, BOX)] * 50)).confidence
    assert 0.9 < (confidence if right else 1 - confidence) < 0.999


def test_the_command_calibrates_a_stored_model_and_serving_uses_it(tiny_smol, screens, cli, tmp_path):
    def relabelled(name, copies):
        made = (replace(screen, targets=screen.targets * copies) for screen in (screens[0], screens[1]))
        return write_dataset(tmp_path / name, made, {})

    base, folder = resolve_model(tiny_smol, max_pixels=512 * 512), tmp_path / "model"
    train(base, [Ingredient(screens, validation=relabelled("validation", 8))], TrainSettings(), folder, tmp_path)
    tuned = resolve_model(folder)
    assert tuned.calibration.targets == 64
    assert Grounder.load(folder).calibrated
    assert resolve_model(folder, max_pixels=1024 * 1024).calibration is None

    assert "is trained on" in cli("calibrate", folder, "--data", screens.folder).stderr
    assert cli("calibrate", folder, "--data", relabelled("other", 7).folder).returncode == 0
    again = resolve_model(folder)
    assert again.manifest == tuned.manifest.with_calibration(again.calibration)
    assert again.calibration.targets == 56
    assert not again.identity.answers_like(tuned.identity)
