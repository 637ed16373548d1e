"""What a dataset can teach and what that costs, from its labels alone."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from PIL import Image

from pointwright.dataset import Dataset
from pointwright.dialects import Dialect
from pointwright.dialects.base import LEAST_VISIBLE
from pointwright.errors import PointwrightError
from pointwright.geometry import Box, Size
from pointwright.progress import say
from pointwright.scoring import is_correct
from pointwright.vlm.tokens import Tokenizer

_BYTES_A_TOKEN = 3


class Wording(NamedTuple):
    """The tokens of a dialect's fixed words."""

    in_prefix: int
    in_question: int
    in_reply: int

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> "Wording":
        dialect, size = tokenizer.dialect, Size(1000, 250)
        image = dialect.fit(Image.new("RGB", size))
        prompts = tokenizer.prompts([dialect.prompt(image, word) for word in "ab"])
        (reply,) = tokenizer.replies([dialect.answer(Box(0, 0, *size), size)])
        return cls(max(0, len(prompts.prefix) - dialect.image_tokens(size)), len(prompts.branches[0]), len(reply))


@dataclass(frozen=True)
class Survey:
    """One entry a screen. Token counts are close, not exact."""

    targets: NDArray[np.int64]  # Teachable ones.
    image_tokens: NDArray[np.int64]
    tokens: NDArray[np.int64]


def is_teachable(box: Box | None, size: Size, dialect: Dialect) -> bool:
    """False if the resize makes the target invisible, or the answer's grid is too coarse to hit it."""
    if box is None:
        return True
    visible = min(box.width, box.height) >= _least_visible(size, dialect)
    return visible and is_correct(dialect.parse(dialect.answer(box, size), size), box)


def survey(dataset: Dataset, dialect: Dialect, wording: Wording, token_budget: int) -> Survey:
    """Says what the pixel budget costs, and refuses a dataset that cannot be trained on."""
    if not len(dataset):
        raise PointwrightError(f"{dataset.folder} has no screens. Make it again, or take it out of the recipe.")
    parts, total, largest = [], 0, Size(0, 0)
    for table in dataset.tables(["id", "width", "height", "targets"]):
        sizes = list(map(Size, table["width"].to_pylist(), table["height"].to_pylist()))
        lists = table["targets"].combine_chunks()
        targets, screen_T = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
        teachable_T = _teachable(targets.field("box"), screen_T, sizes, dialect)
        branch_T = pc.binary_length(targets.field("instruction")).to_numpy() // _BYTES_A_TOKEN
        branch_T = branch_T + wording.in_question + wording.in_reply
        image_S = np.array([_costs(size, dialect)[0] for size in sizes])
        needed_T = (image_S[screen_T] + wording.in_prefix + branch_T) * teachable_T
        if needed_T.max(initial=0) > token_budget:
            worst = int(screen_T[needed_T.argmax()])
            raise PointwrightError(
                f"The screen {table['id'][worst]} of {dataset.folder} ({sizes[worst]}) needs {needed_T.max():,} "
                f"tokens, and a batch holds {token_budget:,}. Raise train.tokens_per_batch or lower model.max_pixels."
            )
        counts_S, text_S = (np.bincount(screen_T, each, len(sizes)) for each in (teachable_T, branch_T * teachable_T))
        parts.append(np.stack([counts_S, image_S, image_S + wording.in_prefix + text_S]).astype(np.int64))
        total, largest = total + len(targets), max(largest, *sizes, key=lambda size: size.area)
    result = Survey(*np.concatenate(parts, axis=1))
    kept = int(result.targets.sum())
    if not kept:
        remedy = "that the model could see. Raise model.max_pixels" if total else "at all. Take it out of the recipe"
        raise PointwrightError(f"{dataset.folder} has no target {remedy}.")
    say(
        f"{dataset.folder}: {kept:,} targets on {np.count_nonzero(result.targets):,} screens; the largest, {largest}, "
        f"is seen at {dialect.input_size(largest)}."
        + (f" Left out as too small: {total - kept:,}." if kept < total else "")
    )
    return result


def _teachable(boxes: Any, screen_T: NDArray[np.int64], sizes: list[Size], dialect: Dialect) -> NDArray[np.bool_]:
    """Most boxes are plainly large enough. Only the rest are asked one by one."""
    boxed_B = np.flatnonzero(boxes.is_valid().to_numpy(zero_copy_only=False))
    corners_B4 = boxes.flatten().to_numpy().reshape(-1, 4)
    roomy_B2 = np.array([_costs(size, dialect)[1] for size in sizes])[screen_T[boxed_B]]
    teachable_T = np.ones(len(boxes), dtype=bool)
    for small in np.flatnonzero((corners_B4[:, 2:] - corners_B4[:, :2] < roomy_B2).any(axis=1)).tolist():
        target = boxed_B[small]
        teachable_T[target] = is_teachable(Box(*corners_B4[small].tolist()), sizes[screen_T[target]], dialect)
    return teachable_T


@cache
def _costs(size: Size, dialect: Dialect) -> tuple[int, list[float]]:
    """A screen's image tokens, and the sides from which a box is visible and holds a whole step of the grid."""
    steps = (side / cells + 1 for side, cells in zip(size, dialect.grid(size), strict=True))
    return dialect.image_tokens(size), [max(step, _least_visible(size, dialect)) for step in steps]


@cache
def _least_visible(size: Size, dialect: Dialect) -> float:
    seen = dialect.input_size(size)
    return LEAST_VISIBLE * size.shrink_to(seen)
