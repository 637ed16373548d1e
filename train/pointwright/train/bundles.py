"""An agent's steps, dealt into bundles that share a system message. It follows from their outline and the seed."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import NamedTuple

from pointwright.data.episodes import Episodes
from pointwright.errors import PointwrightError
from pointwright.models import Model
from pointwright.train.mixture import whole_groups
from pointwright.vlm.tokens import Tokenizer

_CHARACTERS_A_TOKEN = 2  # Lists of elements are full of digits and marks.
_STEPS_FOR_ONE_SPARE = 10


class Sketch(NamedTuple):
    """One step. Token counts are close, not exact."""

    episode: str
    group: str
    standing: str
    standing_tokens: int
    image_tokens: int
    own_tokens: int  # All after the system message, images and reply included.


def sketch_steps(episodes: Episodes, base: Model, tokenizer: Tokenizer, token_budget: int) -> list[Sketch]:
    """Refuses episodes that cannot be trained on."""
    if not len(episodes):
        raise PointwrightError(f"{episodes.folder} has no steps. Make it again, or take it out of the recipe.")
    standing_tokens: dict[str, int] = {}
    sketches = []
    for index, outline in enumerate(episodes.outline()):
        if outline.standing not in standing_tokens:
            moment = episodes[index].moment
            standing = base.dialect.defused(moment.prompter.chat(moment.situation)[:1])
            standing_tokens[outline.standing] = len(tokenizer.standing(standing))
        shared, images = standing_tokens[outline.standing], sum(map(base.dialect.image_tokens, outline.images))
        needed = min(base.max_tokens, shared + images + outline.characters // _CHARACTERS_A_TOKEN)
        if needed > token_budget:
            raise PointwrightError(
                f"A step of {outline.episode} in {episodes.folder} needs about {needed:,} tokens, and a batch holds "
                f"{token_budget:,}. Raise train.tokens_per_batch or lower model.max_pixels."
            )
        sketches.append(
            Sketch(outline.episode, outline.group, outline.standing, shared, images, max(1, needed - shared))
        )
    return sketches


def spare_episodes(sketches: Sequence[Sketch], most_steps: int, rng: Random) -> set[int]:
    """The steps of whole groups or else episodes, since those give each other away. One episode always stays."""
    groups, episodes = defaultdict(list), defaultdict(list)
    for index, sketch in enumerate(sketches):
        groups[sketch.group].append(index)
        episodes[sketch.episode].append(index)
    room = min(most_steps, -(-len(sketches) // _STEPS_FOR_ONE_SPARE))
    if not room or len(episodes) == 1:
        return set()
    shortest = min(episodes.values(), key=len)
    return whole_groups(groups.values(), room, rng) or whole_groups(episodes.values(), room, rng) or set(shortest)


class Bundles:
    """`len` bundles hold every step once. Numbers past that belong to later deals, each shuffled afresh."""

    def __init__(self, sketches: Sequence[Sketch], steps: Sequence[int], size: int, seed: int) -> None:
        self._sketches, self._size, self._seed = sketches, size, seed
        self._alike: dict[str, list[int]] = defaultdict(list)
        for step in steps:
            self._alike[sketches[step].standing].append(step)
        self._deal = lru_cache(4)(self._shuffle)
        self._count = len(self._deal(0))

    def __len__(self) -> int:
        return self._count

    def steps(self, number: int) -> tuple[int, ...]:
        deal, place = divmod(number, self._count)
        return self._deal(deal)[place]

    def tokens(self, number: int) -> int:
        own = [self._sketches[step] for step in self.steps(number)]
        return own[0].standing_tokens + sum(each.own_tokens for each in own)

    def image_tokens(self, number: int) -> int:
        return sum(self._sketches[step].image_tokens for step in self.steps(number))

    def _shuffle(self, deal: int) -> list[tuple[int, ...]]:
        rng, bundles = Random(f"{self._seed}-{deal}"), []
        for steps in self._alike.values():
            shuffled, count = rng.sample(steps, len(steps)), -(-len(steps) // self._size)
            bundles += [tuple(shuffled[first::count]) for first in range(count)]
        return bundles
