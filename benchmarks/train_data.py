"""The training benchmark's screens, and the same prompts, answers and pixels as plain files for the peers."""

import argparse
import dataclasses
import json
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from gpu_check_data import TARGETS_A_SCREEN as TARGETS_A_SCREEN
from gpu_check_data import drawn_screens, write_random_model
from train_job import Row

from pointwright.dataset import Dataset, write_dataset
from pointwright.dialects import Dialect
from pointwright.geometry import Size
from pointwright.images import load_image, to_png
from pointwright.models import Model, resolve_model
from pointwright.train.lessons import teachable_targets
from pointwright.vlm.device import pick_device
from pointwright.vlm.tokens import Tokenizer


def model_and_screens(options: argparse.Namespace, folder: Path) -> tuple[Model, Dataset]:
    """`options.screens` of them."""
    if not options.random_qwen:
        base = resolve_model(options.model, max_pixels=1024 * 1024)
        return base, even_screens(folder, options.screens, base.dialect)
    device = pick_device()
    is_toy = device.type == "cpu"
    base = resolve_model(write_random_model(folder / "base", device, toy=is_toy))
    torch.cuda.empty_cache()
    return base, drawn_screens(folder / "screens", Size(480, 270) if is_toy else Size(1920, 1080), options.screens)


def even_screens(folder: Path, screens: int, dialect: Dialect) -> Dataset:
    """Screens with exactly 16 teachable targets. Spares are rendered, since some pages and targets fall short."""
    from pointwright.data.settings import MockSettings  # With --random-qwen, no browser need be installed.
    from pointwright.data.synth import synthesize

    look = MockSettings.model_validate({"seed": 2027, "viewport": "1024x768", "targets_per_screen": 20})
    even = [
        dataclasses.replace(screen, targets=tuple(targets[:TARGETS_A_SCREEN]))
        for screen in synthesize(folder / "rendered", 2 * screens + 2, look)
        if len(targets := teachable_targets(screen, dialect)) >= TARGETS_A_SCREEN
    ]
    if len(even) < screens:
        sys.exit(f"Only {len(even)} screens have {TARGETS_A_SCREEN} teachable targets. Ask for fewer.")
    return write_dataset(folder / "screens", even[:screens], {})


class Export:
    """A dataset as our dialect words and resizes it, and the tokens that our trainer makes of it."""

    def __init__(self, dataset: Dataset, base: Model, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._turns: dict[Path, list[tuple[str, str]]] = {}
        self._tokens: set[tuple[int, ...]] = set()
        self._answers: Counter[tuple[int, ...]] = Counter()
        dialect, tokenizer = base.dialect, Tokenizer(base.folder, base.dialect)
        for screen in dataset:
            if not (targets := teachable_targets(screen, dialect)):
                continue
            fitted, image = dialect.fit(load_image(screen.image)), folder / f"{screen.id}.png"
            image.write_bytes(to_png(fitted))
            chats = [dialect.prompt(fitted, target.instruction) for target in targets]
            answers = [dialect.answer(target.box, screen.size) for target in targets]
            self._turns[image] = [(str(chat[0].parts[-1]), answer) for chat, answer in zip(chats, answers, strict=True)]
            prompts = tokenizer.prompts(chats)
            for branch, reply in zip(prompts.branches, tokenizer.replies(answers), strict=True):
                self._tokens.add((*prompts.prefix, *branch, *reply))
                self._answers[tuple(reply)] += 1
            self.image_tokens = prompts.prefix.count(tokenizer.processor.image_token_id)

    def multiturn(self) -> Path:
        return self._write("multiturn", self._turns.items())

    def rows(self, screens: int | None = None) -> Path:
        chosen = list(self._turns.items())[:screens]
        return self._write("rows", ((image, [turn]) for image, turns in chosen for turn in turns))

    def check(self, peer: str, rows: Sequence[Row], epochs: int | None = None) -> None:
        """Every row must open with one of our prompts and its answer. Whole `epochs` must teach just our answers."""
        if not all((*row.prompt, *row.answers[0]) in self._tokens for row in rows):
            sys.exit(f"{peer} was not fed the image tokens, prompts and answers that we are.")
        taught = Counter(tuple(answer) for row in rows for answer in row.answers)
        whole = epochs is None or all(taught[answer] == count * epochs for answer, count in self._answers.items())
        if not (whole and taught.keys() <= self._answers.keys()):
            sys.exit(f"{peer} did not take its loss on the answers that we do.")

    def _write(self, name: str, chats: Iterable[tuple[Path, list[tuple[str, str]]]]) -> Path:
        path = self._folder / f"{name}.jsonl"
        with path.open("w") as file:
            for image, turns in chats:
                messages = [
                    {"role": role, "content": text}
                    for turn in turns
                    for role, text in zip(("user", "assistant"), turn, strict=True)
                ]
                print(json.dumps({"messages": messages, "images": [str(image)]}), file=file)
        return path
