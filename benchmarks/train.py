"""Our trainer beside TRL and ms-swift: targets a second, and held-out accuracy after the same time."""

import argparse
import dataclasses
import json
import statistics
import sys
import tempfile
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from reporting import write_report
from train_data import TARGETS_A_SCREEN, Export, model_and_screens
from train_job import Job, Outcome, Step
from train_sides import python_for, run_side

from pointwright.dataset import Dataset
from pointwright.engines.embedded import EmbeddedEngine
from pointwright.files import read_json
from pointwright.grounding import EngineGrounder
from pointwright.hardware import find_gpu
from pointwright.models import Model, resolve_model
from pointwright.scoring import Score, is_correct
from pointwright.train.settings import TrainSettings
from pointwright.vlm.device import fastest_dtype, pick_device

OURS = "pointwright"
PEERS = {"trl-rows": "trl", "trl-multiturn": "trl", "ms-swift": "swift"}
EPOCHS = 3
NEVER_REACHED = 100  # Epochs, where the clock is to end the run.


class Race:
    """One model, dataset and recipe for every side. Ours runs at once, and the peers copy its LoRA."""

    def __init__(self, base: Model, dataset: Dataset, settings: TrainSettings, folder: Path, stock_loss: bool) -> None:
        device = pick_device()
        self._folder = folder
        self.export = Export(dataset, base, folder / "export")
        job = Job(
            model=str(base.folder),
            max_pixels=base.dialect.max_pixels,
            processor_size=base.dialect.processor_size(),
            dtype=str(fastest_dtype(device)).removeprefix("torch."),
            device=device.type,
            data=str(dataset.folder),
            settings=settings.model_dump(mode="json"),
            out=str(folder / OURS),
            stock_loss=stock_loss,
        )
        self.jobs, self.outcomes = {OURS: job}, {OURS: run_side("ours", job)}

    def run(self, peer: str, data: Path, whole_epochs: int | None = None, **changes: Any) -> None:
        ours = self.jobs[OURS]
        lora_targets = read_json(ours.tuned / "adapter" / "adapter_config.json")["target_modules"]
        job = dataclasses.replace(
            ours, data=str(data), lora_targets=lora_targets, out=str(self._folder / peer), **changes
        )
        outcome = run_side(PEERS[peer], job)
        if outcome.trainable != self.outcomes[OURS].trainable:
            sys.exit(f"{peer} trained {outcome.trainable:,} weights, and we {self.outcomes[OURS].trainable:,}.")
        self.export.check(peer, outcome.rows, whole_epochs)
        self.jobs[peer], self.outcomes[peer] = job, outcome

    def figures(self, **by_side: Mapping[str, object]) -> dict[str, Any]:
        ours = self.jobs[OURS]
        sides = {
            side: {name: values[side] for name, values in by_side.items()}
            | ({} if side == OURS else {"rows_a_pass": job.rows_a_pass, "passes_a_step": job.passes_a_step})
            | {"targets": targets_of(self.outcomes[side]), "steps": list(map(Step._asdict, self.outcomes[side].steps))}
            for side, job in self.jobs.items()
        }
        return {
            "dtype": ours.dtype,
            "settings": ours.settings,
            "trainable": self.outcomes[OURS].trainable,
            "image_tokens": self.export.image_tokens,
            "sides": sides,
        }


def targets_of(outcome: Outcome) -> int:
    return sum(step.targets for step in outcome.steps)


def seconds_for(steps: Sequence[Step], count: int) -> float:
    """Steps that were not run are taken at the mean of those after the first, so start-up counts once."""
    if count <= len(steps):
        return steps[count - 1].seconds
    pace = statistics.mean(after.seconds - before.seconds for before, after in pairwise(steps))
    return steps[-1].seconds + pace * (count - len(steps))


def race_for_speed(options: argparse.Namespace, folder: Path) -> tuple[Race, dict[str, Any]]:
    base, dataset = model_and_screens(options, folder)
    settings = TrainSettings(
        epochs=EPOCHS, screens_per_step=1, lora_rank=32, lora_alpha=64, gradient_checkpointing=False
    )
    screens, row_screens = options.screens, min(options.screens, options.row_screens)
    race = Race(base, dataset, settings, folder, options.stock_loss)
    for peer in options.peers:
        if peer == "trl-rows":  # It keeps nothing between epochs, so a few steps give its pace.
            together = options.rows_a_pass or (TARGETS_A_SCREEN if find_gpu() and not options.random_qwen else 4)
            race.run(
                peer,
                race.export.rows(row_screens),
                settings=race.jobs[OURS].settings | {"epochs": 1},
                rows_a_pass=together,
                passes_a_step=TARGETS_A_SCREEN // together,
            )
        else:
            race.run(peer, race.export.multiturn(), EPOCHS)
    for side, outcome in race.outcomes.items():
        steps = row_screens if side == "trl-rows" else EPOCHS * screens
        if [step.targets for step in outcome.steps] != [TARGETS_A_SCREEN] * steps:
            sys.exit(f"{side} did not take {steps} steps of {TARGETS_A_SCREEN} targets.")
    whole, first = (
        {side: seconds_for(outcome.steps, epochs * screens) for side, outcome in race.outcomes.items()}
        for epochs in (EPOCHS, 1)
    )
    speed = race.figures(
        seconds=whole,
        first_epoch_seconds=first,
        targets_a_second={side: EPOCHS * screens * TARGETS_A_SCREEN / taken for side, taken in whole.items()},
        extrapolated={side: len(outcome.steps) < EPOCHS * screens for side, outcome in race.outcomes.items()},
    )
    return race, {"speed": {"screens": screens} | speed, "ratios": ratios(whole), "first_epoch_ratios": ratios(first)}


def ratios(seconds: Mapping[str, float]) -> dict[str, float]:
    return {side: round(taken / seconds[OURS], 2) for side, taken in seconds.items() if side != OURS}


def race_for_accuracy(options: argparse.Namespace, folder: Path) -> tuple[Race, dict[str, Any]]:
    from pointwright.cli.recipes import load_recipe
    from pointwright.data.synth import synthesize

    _, recipe = load_recipe("demo", [f"train.epochs={NEVER_REACHED}", f"train.minutes={options.seconds / 60}"])
    base = resolve_model(options.model, max_pixels=recipe.model.max_pixels)
    dataset = synthesize(folder / "screens", options.accuracy_screens, recipe.data)
    heldout = synthesize(folder / "heldout", options.heldout_screens, recipe.data, "heldout")
    race = Race(base, dataset, recipe.train, folder, options.stock_loss)
    if "trl-rows" in options.peers:
        race.run("trl-rows", race.export.rows(), rows_a_pass=options.rows_a_step)
    if "trl-multiturn" in options.peers:
        race.run("trl-multiturn", race.export.multiturn(), rows_a_pass=recipe.train.screens_per_step)
    scores = {
        side: score(resolve_model(job.tuned, max_pixels=job.max_pixels), heldout) for side, job in race.jobs.items()
    }
    figures = race.figures(
        seconds={side: outcome.steps[-1].seconds for side, outcome in race.outcomes.items()},
        heldout={side: each.model_dump() for side, each in scores.items()},
    )
    return race, {
        "equal_time": {"seconds": options.seconds, "screens": len(dataset), "heldout_screens": len(heldout)} | figures,
        "accuracy": {side: round(each.accuracy, 3) for side, each in scores.items()},
    }


def score(model: Model, heldout: Dataset) -> Score:
    grounder, hits = EngineGrounder.of(EmbeddedEngine(model), model), []
    for screen in heldout:
        answers = grounder.locate_all(screen.image, [target.instruction for target in screen.targets])
        hits += [is_correct(answer, target.box) for answer, target in zip(answers, screen.targets, strict=True)]
    return Score.of(hits)


PARTS = {"speed": race_for_speed, "accuracy": race_for_accuracy}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    add("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct", help="a SmolVLM folder or hub name")
    add("--random-qwen", action="store_true", help="speed beside TRL: a random Qwen3-VL-4B on drawn 1080p screens")
    add("--stock-loss", action="store_true", help="leave TRL its own loss, which is slower on a CPU")
    add("--screens", type=int, default=8, help="speed: screens an epoch")
    add("--row-screens", type=int, default=2, help="speed: screens that trl-rows is timed on")
    add("--rows-a-pass", type=int, choices=(1, 2, 4, 8, 16), help="speed: trl-rows' batch within a step")
    add("--seconds", type=float, default=210, help="accuracy: each side's training time")
    add("--rows-a-step", type=int, default=2, help="accuracy: trl-rows' batch")
    add("--accuracy-screens", type=int, default=96, help="accuracy: training screens")
    add("--heldout-screens", type=int, default=12, help="accuracy: screens that are scored")
    options = parser.parse_args()
    if options.random_qwen:
        options.parts, options.peers = ["speed"], [peer for peer in options.peers if PEERS[peer] == "trl"]
    if min(options.screens, options.row_screens) < 2:
        parser.error("a pace takes two screens or more")
    return options


def main() -> None:
    options = parse_options()
    for peer in options.peers:  # A peer that does not install shows before anything is timed.
        python_for(PEERS[peer])
    gpu = find_gpu()
    versions: dict[str, dict[str, str]] = {}
    report: dict[str, Any] = {"versions": versions, "options": vars(options), "ratios": {}}
    for part in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            race, figures = PARTS[part](options, Path(folder))
        versions |= {side: outcome.versions for side, outcome in race.outcomes.items()}
        report |= figures
        write_report("train", report, threads=torch.get_num_threads(), gpu=gpu and gpu.name)
    print(
        json.dumps(
            {key: report[key] for key in ("ratios", "first_epoch_ratios", "accuracy") if key in report}, indent=2
        )
    )


if __name__ == "__main__":
    main()
