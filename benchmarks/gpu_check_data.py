"""A model and screens for the GPU check, made with no network and no browser."""

import shutil
from pathlib import Path
from random import Random

import torch
from PIL import Image, ImageDraw
from transformers import AutoConfig, AutoModelForImageTextToText, logging

from pointwright.dataset import Dataset, write_dataset
from pointwright.errors import PointwrightError
from pointwright.examples import Screen, Target
from pointwright.geometry import Box, Size
from pointwright.images import fingerprint, to_png

PROCESSOR_FILES = ["*.json", "*.txt", "*.jinja"]
TARGETS_A_SCREEN = 16
_PHRASES = ("Save {}", "click the {} icon", "the Copy button, in the row of {}", "show the details of order {}")
_TOY = {"hidden_size": 64, "intermediate_size": 128}


def write_random_model(files: Path, folder: Path, device: torch.device, *, toy: bool) -> Path:
    if not (files / "config.json").is_file():
        raise PointwrightError(f"{files} has no config.json. Give a folder with Qwen3-VL-4B-Instruct's small files.")
    logging.disable_progress_bar()
    folder.mkdir()
    for file in (file for pattern in PROCESSOR_FILES for file in files.glob(pattern)):
        if not file.name.endswith(".index.json"):
            shutil.copyfile(file, folder / file.name)
    config = AutoConfig.from_pretrained(files)
    if toy:
        config.text_config.update(_TOY | {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2})
        tower = {"depth": 2, "num_heads": 2, "out_hidden_size": 64, "deepstack_visual_indexes": [0]}
        config.vision_config.update(_TOY | tower)
    torch.manual_seed(0)
    with device:
        AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    return folder


def drawn_screens(folder: Path, size: Size, count: int) -> Dataset:
    """Coloured boxes. With random weights only the numbers of pixels and tokens matter."""

    def screen(rng: Random) -> Screen:
        image, targets = Image.new("RGB", size, "white"), []
        for _ in range(TARGETS_A_SCREEN):
            box = Box.from_xywh(rng.randrange(size.width - 24), rng.randrange(size.height - 16), 24, 16)
            ImageDraw.Draw(image).rectangle(box, tuple(rng.randbytes(3)))
            targets.append(Target(rng.choice(_PHRASES).format(rng.randrange(1000)), box, "text"))
        return Screen(fingerprint(image), to_png(image), size, "drawn", "boxes", tuple(targets), fingerprint(image))

    return write_dataset(folder, (screen(Random(seed)) for seed in range(count)), {})
