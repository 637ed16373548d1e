"""What every model family must say about itself."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby
from typing import Any, ClassVar

from PIL.Image import Image

from pointwright.chat import Chat, Message, Reply, Sampling
from pointwright.errors import PointwrightError
from pointwright.examples import Answer
from pointwright.geometry import Box, Frame, Point, Size
from pointwright.images import view

LEAST_VISIBLE = 4  # Pixels across a target, as the model sees it.
ROUNDING = 1.05  # Shrinking by less only fits a screenshot to the model's grid.
# The shape of every special token in the supported vocabularies: <|im_end|>, <image>, </think>.
_OPENS_A_TAG = re.compile(r"<(?=[^<>\s]+>)")


class Dialect(ABC):
    """Owns the resize, the prompt, the answer text and its parsing, for training and inference alike."""

    name: ClassVar[str]
    model_type: ClassVar[str]  # As in the model's config.json.
    native_to: ClassVar[tuple[str, ...]] = ()  # Parts of the names of published models that were trained on it.
    default_max_pixels: ClassVar[int]
    smallest_max_pixels: ClassVar[int]
    image_end: ClassVar[str]  # What closes an image in the chat template.
    end_of_turn: ClassVar[str]
    independent_tiles: ClassVar[bool] = False  # The tower sees each tile alone, so equal tiles have equal features.
    trusts_zoom: ClassVar[bool] = True  # Without calibration: keep the second look, rather than the surer one.
    answer_pattern: ClassVar[str]  # Its two groups give the point, and are unmatched for a refusal.
    max_answer_tokens: ClassVar[int]

    def __init__(self, max_pixels: int | None = None) -> None:
        self.max_pixels = max_pixels or self.default_max_pixels
        if self.max_pixels < self.smallest_max_pixels:
            raise PointwrightError(
                f"A budget of {self.max_pixels:,} pixels is too small for {self.name}. "
                f"Set max_pixels to at least {self.smallest_max_pixels}."
            )

    @abstractmethod
    def input_size(self, screenshot: Size) -> Size:
        """The size that the model sees: within the budget, and one that its processor leaves alone."""

    @abstractmethod
    def processor_size(self) -> dict[str, Any]:
        """The `size` setting under which the processor leaves `input_size` alone."""

    @abstractmethod
    def image_tokens(self, screenshot: Size) -> int:
        """The tokens that this screenshot takes in a prompt, separators included. Never too few."""

    @abstractmethod
    def max_image_tokens(self) -> int:
        """The most tokens that one image can take, separators included."""

    @abstractmethod
    def grid(self, screenshot: Size) -> Size:
        """Answers about this screenshot run from 0 to these numbers."""

    @abstractmethod
    def _question(self, instruction: str) -> str: ...

    @abstractmethod
    def _spell(self, grid_point: Point | None) -> str: ...

    @property
    def sampling(self) -> Sampling:
        """Greedy, and held to the answer's grammar."""
        return Sampling(self.max_answer_tokens, regex=self.answer_pattern)

    def fit(self, screenshot: Image, region: Box | None = None) -> Image:
        """What the model sees. A region is enlarged to the size at which it sees the whole."""
        size = Size(*screenshot.size)
        return view(screenshot, Frame(region or Box(0, 0, *size), self.input_size(size)))

    def defuse(self, text: str) -> str:
        """Break up anything that a tokenizer would read as a special token."""
        # Half an emoji, as a cut JavaScript string has, is not text to a tokenizer at all.
        return _OPENS_A_TAG.sub("< ", text.encode(errors="replace").decode())

    def defused(self, chat: Chat) -> Chat:
        """Anyone's chat. Texts that touch are defused as one, or a special token could be split over two."""

        def parts_of(message: Message) -> Iterator[str | Image]:
            for is_text, run in groupby(message.parts, lambda part: isinstance(part, str)):
                pieces = list(run)
                yield from [self.defuse("".join(map(str, pieces)))] if is_text else pieces

        return [Message(message.role, list(parts_of(message))) for message in chat]

    def shown(self, chat: Chat) -> Chat:
        """Anyone's chat as the model gets it, in a run and in training."""
        fitted = [
            Message(role, [each if isinstance(each, str) else self.fit(each) for each in parts]) for role, parts in chat
        ]
        return self.defused(fitted)

    def prompt(self, fitted: Image, instruction: str) -> Chat:
        return [Message("user", [fitted, self._question(self.defuse(" ".join(instruction.split())))])]

    def answer(self, box: Box | None, screenshot: Size) -> str:
        """The right reply: the middle of the box, or a refusal."""
        if box is None:
            return self._spell(None)
        grid = self.grid(screenshot)
        x, y = Frame.whole(screenshot, grid).from_screen(box.center)
        # Just inside the far edges, since some dialects name the cell that a point is in.
        return self._spell(Point(min(max(x, 0), grid.width - 1e-6), min(max(y, 0), grid.height - 1e-6)))

    def parse(self, reply: str, screenshot: Size, region: Box | None = None) -> Answer:
        """Only a whole, well-formed answer is a click. Nothing is fished out of other text."""
        match = re.fullmatch(self.answer_pattern, reply.strip())
        if match is None:
            return Answer("unparsable")
        if match[1] is None:
            return Answer("absent")
        grid, place = self.grid(screenshot), self._place(match[1], match[2])
        if not Box(0, 0, *grid).contains(place):
            return Answer("unparsable")
        x, y = Frame(region or Box(0, 0, *screenshot), grid).to_screen(place)
        return Answer("found", Point(min(round(x), screenshot.width - 1), min(round(y), screenshot.height - 1)))

    def sureness(self, reply: Reply) -> float | None:
        """The probability that the model gave to refusing, or to clicking about there.

        Fixed words do not count. Nor do the finest digits, since neighbouring pixels are equally right.
        """
        spelled = "".join(token.text for token in reply.tokens)
        match = re.search(self.answer_pattern, spelled)
        if match is None:
            return None
        refusal, click = self._spell(None), self._spell(Point(0, 0))
        fork = match.start() + next(place for place, letter in enumerate(refusal) if letter != click[place])
        telling = {fork, *(self._coarse_digits(match) if match[1] else ())}
        ends = accumulate(len(token.text) for token in reply.tokens)
        return math.exp(
            sum(
                token.logprob
                for token, end in zip(reply.tokens, ends, strict=True)
                if not telling.isdisjoint(range(end - len(token.text), end))
            )
        )

    def _coarse_digits(self, match: re.Match[str]) -> Iterable[int]:
        return [place for group in (1, 2) for place in range(match.start(group), match.end(group) - 1)]

    def _place(self, first: str, second: str) -> Point:
        """Where on the grid an answer's numbers point."""
        return Point(int(first), int(second))
