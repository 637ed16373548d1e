"""What a template draws on: the room it has, seeded choices, and glyphs."""

from collections.abc import Sequence
from random import Random

from markupsafe import Markup

from pointwright.data.mock.icons import glyph
from pointwright.data.mock.lexicon import concepts
from pointwright.data.mock.theme import PHONE_BELOW, Theme
from pointwright.geometry import Size


class Scene:
    """Lengths are in rem, so that a layout fits whatever the size of its text."""

    def __init__(self, rng: Random, viewport: Size, theme: Theme, *, right_to_left: bool) -> None:
        self._rng = rng
        self._icon_set = theme.icon_set
        self._drawn: set[str] = set()
        self._serial = 0
        self.right_to_left = right_to_left
        self.phone = viewport.width < PHONE_BELOW
        self.width = viewport.width / theme.rem
        self.height = viewport.height / theme.rem
        self.control = 1.4 + 2 * theme.pad  # The side of an icon button.

    @property
    def glyphs_drawn(self) -> int:
        return len(self._drawn)

    def chance(self, probability: float) -> bool:
        return self._rng.random() < probability

    def between(self, low: int, high: int) -> int:
        return self._rng.randint(low, max(low, high))

    def pick[T](self, *options: T) -> T:
        return self._rng.choice(options)

    def sample[T](self, options: Sequence[T], count: int) -> list[T]:
        return self._rng.sample(options, min(count, len(options)))

    def some(self, ids: str, low: int, high: int = 0) -> list[str]:
        """Some of these concepts, in order. Those not yet drawn are preferred: a repeated icon is hard to ask for."""
        options = ids.split()
        ranked = sorted(self.sample(options, len(options)), key=self._drawn.__contains__)
        chosen = ranked[: self.between(low, high)]
        return [option for option in options if option in chosen]

    def across(self, each: float, taken: float = 0, most: int = 99) -> int:
        """How many things of this width fit beside what is taken."""
        return max(1, min(most, int((self.width - taken) / each)))

    def down(self, each: float, taken: float = 0, screens: float = 1.25) -> int:
        """How many things of this height fill the screen, with some left to scroll to."""
        return max(2, int((self.height - taken) * screens / each) + 1)

    def scroll(self) -> float:
        """How far a pane is scrolled, as a share of how far it can be."""
        return round(self._rng.random(), 2) if self.chance(0.3) else 0

    def new_id(self) -> str:
        self._serial += 1
        return f"field-{self._serial}"

    def glyph(self, concept: str) -> Markup:
        self._drawn.add(concept)
        return Markup(glyph(concept, self._icon_set, mirrored=self.right_to_left and concepts()[concept].directional))
