"""What decides the screens of a mock or harvested dataset."""

import operator
import re
from collections.abc import Sequence
from itertools import product
from random import Random
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, field_validator, model_validator

from pointwright.agent.prompt import Mode
from pointwright.agent.screens import Theme, Viewport
from pointwright.config import Settings
from pointwright.data.instructions.scene import KINDS, Kind
from pointwright.data.mock.lexicon import Language
from pointwright.data.mock.pages import ALL_FAMILIES
from pointwright.errors import PointwrightError
from pointwright.geometry import Size
from pointwright.images import MAX_PIXELS

Split = Literal["train", "validation", "heldout"]


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


type OneOrMore[Item] = Annotated[tuple[Item, ...], BeforeValidator(_as_list)]

# Viewport and scale of real screens. Phones and tablets come first.
_DEVICES = (
    (Size(360, 740), 3),
    (Size(390, 844), 3),
    (Size(412, 915), 2.625),
    (Size(820, 1180), 2),
    (Size(1280, 720), 1),
    (Size(1366, 768), 1),
    (Size(1440, 900), 1),
    (Size(1440, 900), 2),
    (Size(1536, 864), 1.25),
    (Size(1280, 800), 1.5),
    (Size(1920, 1080), 1),
    (Size(1920, 1080), 2),
    (Size(2560, 1440), 1),
    (Size(2560, 1440), 1.5),
    (Size(3840, 2160), 1),
)
_LARGEST_BY_DEFAULT = 3840 * 2160


class View(NamedTuple):
    viewport: Size  # In CSS pixels.
    scale: float
    dark: bool


class Look(Settings):
    """Each screen draws from these. What is left empty varies widely."""

    seed: int = 0
    viewport: OneOrMore[Viewport] = ()
    scale: OneOrMore[Annotated[float, Field(ge=1, le=3)]] = ()
    theme: OneOrMore[Theme] = ()

    @model_validator(mode="after")
    def _fits_an_image(self) -> Self:
        if any(viewport.area * scale**2 > MAX_PIXELS for viewport, scale in self._devices()):
            raise ValueError(f"such screens would exceed {MAX_PIXELS:,} pixels. Lower the viewport or the scale")
        return self

    def draw_view(self, rng: Random, least_width: int = 0) -> View:
        """`least_width` gives way if no viewport has it."""
        devices = self._devices()
        viewport, scale = rng.choice([device for device in devices if device[0].width >= least_width] or devices)
        return View(viewport, scale, rng.choice(self.theme or ("light", "light", "dark")) == "dark")

    def _devices(self) -> Sequence[tuple[Size, float]]:
        if self.viewport:
            return list(product(self.viewport, self.scale or (1,)))
        scaled = product(dict(_DEVICES), self.scale)
        return [(size, scale) for size, scale in scaled if size.area * scale**2 <= _LARGEST_BY_DEFAULT] or _DEVICES


class MockSettings(Look):
    families: OneOrMore[str] = ()  # Empty for those of the split.
    language: OneOrMore[Language] = ()
    kinds: Annotated[OneOrMore[Kind], Field(min_length=1)] = KINDS
    # Left out when empty, as screens' ids follow from these settings.
    kind_weights: dict[Kind, PositiveFloat] = Field(default={}, exclude_if=operator.not_)
    targets_per_screen: PositiveInt = 16

    @field_validator("families")
    @classmethod
    def _known(cls, families: tuple[str, ...]) -> tuple[str, ...]:
        if not set(families) <= set(ALL_FAMILIES):
            raise ValueError(f"the families are {', '.join(ALL_FAMILIES)}")
        return families


class HarvestSettings(Look):
    pages: PositiveInt | None = None
    mask: OneOrMore[str] = ()
    allow: OneOrMore[Annotated[str, Field(pattern="^/")]] = ()


class Part(NamedTuple):
    """One of several jobs that share the work."""

    number: int = 0
    of: int = 1

    @classmethod
    def parse(cls, text: str) -> "Part":
        match = re.fullmatch(r"(\d+)/([1-9]\d*)", text.strip())
        if match is None or int(match[1]) > int(match[2]):
            raise PointwrightError(f"--shard {text} is not one job out of several. Write it like 0/4 or 3/4.")
        # Schedulers count from 0 or from 1. With N/N standing for 0/N, either way covers everything once.
        return cls(int(match[1]) % int(match[2]), int(match[2]))

    @property
    def series(self) -> str:
        return "screens" if self.of == 1 else f"part{self.number:0{len(str(self.of))}d}of{self.of}"


class DemonstrationSettings(Settings):
    modes: dict[Mode, PositiveFloat] = Field(default={"hybrid": 2, "tree": 1, "screenshot": 1}, min_length=1)
    memories: dict[Literal["log", "skip-frame"], PositiveFloat] = Field({"log": 4, "skip-frame": 1}, min_length=1)
    mistakes: Annotated[float, Field(ge=0, le=0.3)] = 0.08  # The chance of one at a step.
