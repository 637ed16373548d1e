from random import Random
from statistics import fmean

import pytest

from pointwright.examples import Answer
from pointwright.geometry import Box, Point, Size
from pointwright.grounding.looks import Looks
from pointwright.scoring import is_correct
from pointwright.train.calibrating import fit_calibration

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
