"""Fits a model's confidence to how often it is right on validation screens."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from random import Random
from typing import get_args

import numpy as np

from pointwright.calibration import Calibration, Case, Curve
from pointwright.engines.embedded import EmbeddedEngine
from pointwright.examples import Screen
from pointwright.geometry import Box
from pointwright.grounding import MAX_INSTRUCTION_LENGTH, EngineGrounder
from pointwright.grounding.looks import Looks
from pointwright.models import Model
from pointwright.progress import progress
from pointwright.scoring import is_correct

FEWEST_TARGETS = 50
_MOST_TARGETS = 1000
_TARGETS_A_SCREEN = 32
_PULL_ON_WEIGHTS, _PULL_ON_BIAS = 1.0, 0.1  # Towards zero, so that a few answers never make a curve certain.
_NEWTON_STEPS = 25


def calibrate(model: Model, screens: Iterable[Screen]) -> Calibration | None:
    """Asks the saved weights as serving does, and gives every click a second look. None for too few targets."""
    chosen, count = [], 0
    for screen in screens:
        askable = [target for target in screen.targets if len(target.instruction) <= MAX_INSTRUCTION_LENGTH]
        if targets := Random(0).sample(askable, min(len(askable), _TARGETS_A_SCREEN)):
            chosen.append((screen.image, targets))
        if (count := count + len(targets)) >= _MOST_TARGETS:
            break
    if count < FEWEST_TARGETS:
        return None
    grounder = EngineGrounder.of(EmbeddedEngine(model, cached_screenshots=0), model)
    trials: list[tuple[Looks, Box | None]] = []
    with progress("Calibrating confidence", count) as advance:
        for image, targets in chosen:
            looks = grounder.look(image, [target.instruction for target in targets], zoom=True)
            trials += zip(looks, (target.box for target in targets), strict=True)
            advance(len(targets))
    return fit_calibration(trials)


def fit_calibration(trials: Sequence[tuple[Looks, Box | None]]) -> Calibration:
    rows: dict[Case, list[tuple[list[float], bool]]] = {case: [] for case in get_args(Case)}
    for both, box in trials:
        for looks in [both, replace(both, second=None)] if both.second else [both]:
            if evidence := looks.evidence():
                for case, answer in looks.candidates().items():
                    rows[case].append((evidence.features, is_correct(answer, box)))
    return Calibration(targets=len(trials), curves={case: _fit_curve(own) for case, own in rows.items()})


def _fit_curve(rows: Sequence[tuple[list[float], bool]]) -> Curve:
    if not rows:
        return Curve(bias=0, weights=())
    features_NF, right_N = (np.array(column, dtype=float) for column in zip(*rows, strict=True))
    mean_F = features_NF.mean(0)  # Centred, a feature that never varied gets no weight.
    inputs_NC = np.column_stack([np.ones(len(rows)), features_NF - mean_F])
    pull_C = np.array([_PULL_ON_BIAS] + [_PULL_ON_WEIGHTS] * len(mean_F))
    fitted_C = np.zeros(len(pull_C))
    for _ in range(_NEWTON_STEPS):
        chance_N = (1 + np.tanh(inputs_NC @ fitted_C / 2)) / 2
        slope_C = inputs_NC.T @ (chance_N - right_N) + pull_C * fitted_C
        step_C = np.linalg.solve(inputs_NC.T * (chance_N * (1 - chance_N)) @ inputs_NC + np.diag(pull_C), slope_C)
        fitted_C -= step_C / max(1, np.abs(step_C).max())  # A full step can overshoot where the data separates.
    return Curve(bias=round(fitted_C[0] - fitted_C[1:] @ mean_F, 4), weights=tuple(fitted_C[1:].round(4).tolist()))
