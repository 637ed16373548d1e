"""Screens as the network learns from them, and their packing into batches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from random import Random

from pointwright.dialects import Dialect
from pointwright.examples import Screen, Target
from pointwright.geometry import Box, Frame, Size
from pointwright.images import load_image, view
from pointwright.train.crops import random_crop
from pointwright.train.survey import is_teachable
from pointwright.vlm.network import Network, Prefix, Tree
from pointwright.vlm.tokens import Prompts, Tokenizer


@dataclass(frozen=True)
class Lesson:
    prefix: Prefix | Prompts  # Pixels until the tower has run.
    branches: list[list[int]]
    replies: list[list[int]]
    boxes: list[Box | None]
    size: Size

    @property
    def prefix_tokens(self) -> int:
        return len(self.prefix.ids_P if isinstance(self.prefix, Prefix) else self.prefix.prefix)

    @property
    def tokens(self) -> int:
        return self.prefix_tokens + sum(map(len, self.branches + self.replies))

    def tree(self, network: Network) -> Tree:
        prefix = self.prefix if isinstance(self.prefix, Prefix) else network.encode(self.prefix)
        return Tree(prefix, self.branches, self.replies)

    def pieces(self, token_budget: int) -> Iterator["Lesson"]:
        """A harvested screen can have hundreds of targets. They are shared out, and nothing is cut short."""
        start, tokens = 0, self.prefix_tokens
        for index, (branch, reply) in enumerate(zip(self.branches, self.replies, strict=True)):
            if index > start and tokens + len(branch) + len(reply) > token_budget:
                yield self._only(slice(start, index))
                start, tokens = index, self.prefix_tokens
            tokens += len(branch) + len(reply)
        yield self._only(slice(start, None))

    def _only(self, part: slice) -> "Lesson":
        return replace(self, branches=self.branches[part], replies=self.replies[part], boxes=self.boxes[part])


def teachable_targets(screen: Screen, dialect: Dialect) -> tuple[Target, ...]:
    return tuple(target for target in screen.targets if is_teachable(target.box, screen.size, dialect))


def prepare_lesson(
    screen: Screen, tokenizer: Tokenizer, crop_seed: str | None = None, *, every_target: bool = False
) -> Lesson | None:
    """All that needs no weights: decoding, the one resize, and tokens. None if there is nothing to ask."""
    dialect, size = tokenizer.dialect, screen.size
    region, screen = random_crop(screen, Random(crop_seed)) if crop_seed else (Box(0, 0, *size), screen)
    targets = screen.targets if every_target else teachable_targets(screen, dialect)
    if not targets:
        return None
    fitted = view(load_image(screen.image), Frame(region, dialect.input_size(size)))
    prompts = tokenizer.prompts([dialect.prompt(fitted, target.instruction) for target in targets])
    replies = tokenizer.replies([dialect.answer(target.box, size) for target in targets])
    return Lesson(prompts, prompts.branches, replies, [target.box for target in targets], size)


def pack(lessons: Iterable[Lesson], token_budget: int) -> Iterator[list[Lesson]]:
    batch: list[Lesson] = []
    for piece in (piece for lesson in lessons for piece in lesson.pieces(token_budget)):
        if batch and sum(each.tokens for each in batch) + piece.tokens > token_budget:
            yield batch
            batch = []
        batch.append(piece)
    if batch:
        yield batch
