"""Click-reward training beside TRL's GRPOTrainer: rollouts a second, update included."""

import argparse
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean

import torch
from gpu_check_data import widened
from gpu_check_plain import free
from gpu_check_trials import reward_speed
from reporting import write_report
from train_data import model_and_screens
from train_job import Job, versions_with
from train_sides import python_for, run_side

from pointwright.dataset import Dataset
from pointwright.files import write_json
from pointwright.geometry import Box
from pointwright.hardware import find_gpu
from pointwright.images import load_image, to_png
from pointwright.models import Model, resolve_model
from pointwright.progress import say
from pointwright.train.adapter import adapted_layers
from pointwright.train.learner import Learner
from pointwright.train.lessons import prepare_lesson
from pointwright.train.settings import RoundSettings, TrainSettings
from pointwright.vlm.device import fastest_dtype, pick_device
from pointwright.vlm.network import Network
from pointwright.vlm.tokens import Tokenizer

SAMPLES = RoundSettings().samples
_FORMAT_STEPS, _FORMAT_RATE = 24, 5e-4
_PEER_STEPS = 3  # The first warms up.


def teach_format(base: Model, screens: Dataset, settings: TrainSettings, out: Path) -> tuple[Model, list[str], int]:
    """TRL has no grammar without vLLM, so both sides start from a model that answers in form, at random places.

    Returns it with the layers that our LoRA adapts, and the number of its weights.
    """
    say("Teaching the answer's format.")
    network, rng = Network.load(base), Random(0)
    layers = list(adapted_layers(network.module, settings))
    learner, lesson = Learner(network, settings, base.max_tokens), prepare_lesson(screens[0], network.tokenizer)
    assert lesson
    lesson = replace(lesson, prefix=lesson.tree(network).prefix)
    for step in range(_FORMAT_STEPS):
        boxes = [
            Box.from_xywh(rng.uniform(0, lesson.size.width), rng.uniform(0, lesson.size.height), 0, 0)
            for _ in lesson.boxes
        ]
        replies = network.tokenizer.replies([base.dialect.answer(box, lesson.size) for box in boxes])
        learner.step([replace(lesson, replies=replies)], _FORMAT_RATE * (1 - step / _FORMAT_STEPS))
    trainable = sum(map(torch.numel, learner.adapter.weights.values()))
    learner.adapter.peft.merge_and_unload().save_pretrained(out)
    network.tokenizer.processor.save_pretrained(out)
    return resolve_model(out, max_pixels=base.dialect.max_pixels), layers, trainable


def export_questions(base: Model, screens: Dataset, count: int, path: Path) -> set[tuple[int, ...]]:
    """The first screen's first questions, as our dialect words and resizes them. Returns our prompts' tokens."""
    dialect, tokenizer, screen = base.dialect, Tokenizer(base.folder, base.dialect), screens[0]
    fitted, image = dialect.fit(load_image(screen.image)), path.with_suffix(".png")
    image.write_bytes(to_png(fitted))
    labelled = [(each.instruction, each.box) for each in screen.targets if each.box][:count]
    chats, scale = (
        [dialect.prompt(fitted, text) for text, _ in labelled],
        dialect.grid(screen.size).width / screen.size.width,
    )
    questions = [
        {
            "prompt": [{"role": "user", "content": chat[0].parts[-1]}],
            "image": str(image),
            "span": [box.x0 * scale, box.x1 * scale],
        }
        for chat, (_, box) in zip(chats, labelled, strict=True)
    ]
    (longest,) = tokenizer.replies([dialect.answer(Box(0, 0, *screen.size), screen.size)])
    task = {"samples": SAMPLES, "pattern": dialect.answer_pattern, "end_of_turn": dialect.end_of_turn}
    write_json(path, task | {"questions": questions, "longest_reply": len(longest)})
    prompts = tokenizer.prompts(chats)
    return {(*prompts.prefix, *branch) for branch in prompts.branches}


def race(options: argparse.Namespace, folder: Path) -> dict[str, object]:
    device, together = pick_device(), options.questions_a_step
    settings = TrainSettings(screens_per_step=options.screens // 4, learning_rate=1e-5, gradient_checkpointing=False)
    base, screens = model_and_screens(options, folder)
    base, layers, trainable = teach_format(base, screens, settings, folder / "model")
    screens = widened(screens, folder / "wide")
    ours = reward_speed(base, settings, screens, device)
    say(f"Pointwright: {ours}")
    free()
    prompts = export_questions(base, screens, _PEER_STEPS * together, folder / "questions.json")
    job = Job(
        model=str(base.folder),
        max_pixels=base.dialect.max_pixels,
        processor_size=base.dialect.processor_size(),
        dtype=str(fastest_dtype(device)).removeprefix("torch."),
        device=device.type,
        data=str(folder / "questions.json"),
        settings=settings.model_dump(mode="json"),
        out=str(folder / "trl-grpo"),
        lora_targets=layers,
        rows_a_pass=options.rows_a_pass,
        passes_a_step=together * SAMPLES // options.rows_a_pass,
    )
    peer = run_side("trl", job, "reward")
    if peer.trainable != trainable or {tuple(row.prompt) for row in peer.rows} != prompts:
        sys.exit("TRL did not train as many weights as we do, on our prompts.")
    first, *timed = peer.steps
    theirs = sum(step.targets for step in timed) / (timed[-1].seconds - first.seconds)
    return {
        "versions": {"pointwright": versions_with("pointwright"), "trl-grpo": peer.versions},
        "options": vars(options),
        "pointwright": ours,
        "trl-grpo": {
            "rollouts_a_second": round(theirs, 3),
            "reply_tokens": round(fmean(len(row.answers[0]) for row in peer.rows), 1),
            "steps": [{"seconds": step.seconds, "rollouts": step.targets, "missed": step.loss} for step in peer.steps],
        },
        # We leave groups with equal rewards out of the update and TRL does not, so those do not count for us.
        "ratios": {"trl-grpo": round(ours["rollouts_a_second"] * ours["share_in_updates"] / theirs, 1)},
    }


def main() -> None:
    gpu, parser = find_gpu(), argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct", help="an untuned SmolVLM: a folder or a hub name")
    add("--random-qwen", action="store_true", help="a random Qwen3-VL-4B on drawn 1080p screens; a toy on a CPU")
    add(
        "--screens",
        type=int,
        choices=range(4, 129, 4),
        metavar="N",
        default=32 if gpu else 4,
        help="ours, in four steps",
    )
    add("--questions-a-step", type=int, choices=(1, 2, 4), default=4 if gpu else 1, help="TRL's, generated together")
    add("--rows-a-pass", type=int, choices=(1, 2, 4, 8), default=4, help="TRL's batch within an update")
    options = parser.parse_args()
    python_for("trl")
    with tempfile.TemporaryDirectory() as folder:
        figures = race(options, Path(folder))
    write_report("reward", figures, threads=torch.get_num_threads(), gpu=gpu and gpu.name)
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
