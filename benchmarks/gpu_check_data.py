"""A model and screens for the GPU check, made with no network and no browser."""

from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import torch
import transformers
from PIL import Image, ImageDraw

from pointwright.dataset import Dataset, write_dataset
from pointwright.dialects import ComputerUse, Qwen3VL
from pointwright.examples import Screen, Target
from pointwright.geometry import Box, Size
from pointwright.images import fingerprint, to_png

TARGETS_A_SCREEN = 16
# The shape of Qwen3-VL-4B-Instruct.
TEXT = {
    "hidden_size": 2560,
    "intermediate_size": 9728,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "vocab_size": 151936,
    "tie_word_embeddings": True,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 5_000_000,
        "mrope_interleaved": True,
        "mrope_section": [24, 20, 20],
    },
}
VISION = {
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "depth": 24,
    "num_heads": 16,
    "patch_size": 16,
    "out_hidden_size": 2560,
    "deepstack_visual_indexes": [5, 11, 17],
}
_TOY = {"hidden_size": 64, "intermediate_size": 128}
_TOY_TEXT = _TOY | {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 2048}
_TOY_VISION = _TOY | {"depth": 2, "num_heads": 2, "out_hidden_size": 64, "deepstack_visual_indexes": [0]}
_PHRASES = ("Save {}", "click the {} icon", "the Copy button, in the row of {}", "show the details of order {}")
_TOKEN_OF_KEY = {
    "image_token_id": "<|image_pad|>",
    "video_token_id": "<|video_pad|>",
    "vision_start_token_id": "<|vision_start|>",
    "vision_end_token_id": "<|vision_end|>",
}
_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{% for part in message.content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}<|im_end|>\n{% endfor %}{{ '<|im_start|>assistant\n' }}"
)


def write_random_model(folder: Path, device: torch.device, *, toy: bool) -> Path:
    transformers.logging.disable_progress_bar()
    tokenizer = _stand_in_tokenizer()
    pixels = {"patch_size": VISION["patch_size"], "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    images, videos = transformers.Qwen2VLImageProcessor(**pixels), transformers.Qwen3VLVideoProcessor(**pixels)
    transformers.Qwen3VLProcessor(images, tokenizer, videos, _TEMPLATE).save_pretrained(folder)
    config = transformers.Qwen3VLConfig(
        text_config=TEXT | (_TOY_TEXT if toy else {}),
        vision_config=VISION | (_TOY_VISION if toy else {}),
        tie_word_embeddings=True,
        **{key: tokenizer.convert_tokens_to_ids(token) for key, token in _TOKEN_OF_KEY.items()},
    )
    torch.manual_seed(0)
    with device:
        transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    return folder


def _stand_in_tokenizer() -> Any:
    """Qwen's way of splitting text, with each word that the check uses as one token, much as in its own vocabulary."""
    image, texts = Image.new("RGB", (1, 1)), ["system", "user", "assistant"]
    for dialect in (Qwen3VL(), ComputerUse()):
        chats = [dialect.prompt(image, phrase.format(1)) for phrase in _PHRASES]
        texts += [part for chat in chats for message in chat for part in message.parts if isinstance(part, str)]
        texts.append(dialect.answer(Box(0, 0, 1, 1), Size(1, 1)))
    special = ["<|im_start|>", "<|im_end|>", *_TOKEN_OF_KEY.values()]
    return transformers.Qwen2Tokenizer().train_new_from_iterator(
        texts, _TOY_TEXT["vocab_size"], new_special_tokens=special, show_progress=False
    )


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


def widened(screens: Dataset, folder: Path) -> Dataset:
    """Each box grown to its half of the screen, so that a model that guesses gets mixed rewards."""

    def widen(screen: Screen) -> Screen:
        half, height = screen.size.width / 2, screen.size.height
        boxes = [
            each.box and Box.from_xywh(each.box.center.x // half * half, 0, half, height) for each in screen.targets
        ]
        return replace(
            screen, targets=tuple(replace(each, box=box) for each, box in zip(screen.targets, boxes, strict=True))
        )

    return write_dataset(folder, map(widen, screens), {})
