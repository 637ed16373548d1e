"""Recipes: what to synthesize, which model to tune and how, and what to score it on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from pointwright.config import Settings, load_settings
from pointwright.data.settings import DemonstrationSettings, HarvestSettings, MockSettings
from pointwright.errors import PointwrightError
from pointwright.eval.catalog import BenchmarkName
from pointwright.hardware import find_gpu
from pointwright.models import Model, resolve_model
from pointwright.progress import say
from pointwright.train.settings import ADJUSTABLE, ADJUSTABLE_IN_ROUNDS, RoundSettings, TrainSettings

# Cards report a little less than they are sold as.
_LEAST_GIB_OF_RECIPE = {"gpu-80gb": 78, "gpu": 22, "gpu-16gb": 14.5}


class ModelSettings(Settings):
    base: str
    revision: str | None = None
    dialect: str | None = None
    max_pixels: PositiveInt | None = None

    def resolve(self) -> Model:
        return resolve_model(self.base, revision=self.revision, max_pixels=self.max_pixels, dialect=self.dialect)


class MixedIn(Settings):
    path: Path
    weight: PositiveFloat = 1


class DataSettings(MockSettings, HarvestSettings, DemonstrationSettings, serialize_by_alias=True):
    screens: NonNegativeInt
    validation_screens: NonNegativeInt = 32
    heldout_screens: PositiveInt
    mock_weight: PositiveFloat = 1
    from_: str | None = Field(default=None, alias="from")
    from_weight: PositiveFloat = 1
    demonstrations: NonNegativeInt = 0
    validation_demonstrations: NonNegativeInt = 25
    demonstration_weight: PositiveFloat = 1
    mix: tuple[MixedIn, ...] = ()

    @model_validator(mode="after")
    def _has_training_data(self) -> Self:
        if not (self.screens or self.from_ or self.demonstrations or self.mix):
            raise ValueError(
                "there is nothing to train on. Set data.screens, data.from, data.demonstrations or data.mix"
            )
        return self


class EvalSettings(Settings):
    benchmarks: tuple[BenchmarkName, ...] = Field(default=("heldout",), min_length=1)
    data: dict[BenchmarkName, Path] = Field(default_factory=dict)
    zoom: bool | None = None
    task_seeds: NonNegativeInt = 0


class Recipe(Settings):
    model: ModelSettings
    data: DataSettings
    train: TrainSettings = TrainSettings()
    rounds: RoundSettings = RoundSettings()
    eval: EvalSettings = EvalSettings()
    rehearse: Literal["auto"] | bool = "auto"  # Before long runs on a GPU.

    @field_validator("rehearse", mode="before")
    @classmethod
    def _is_a_choice(cls, value: object) -> object:
        if value not in ("auto", True, False):
            raise ValueError("the choices are auto, true and false")
        return value

    @model_validator(mode="after")
    def _stages_fit(self) -> Self:
        if (
            not self.rounds.count
            and self.rounds != RoundSettings(count=0)
            and "count" not in self.rounds.model_fields_set
        ):
            raise ValueError("rounds are set up, but not how many. Set rounds.count")
        if not (self.train.epochs or self.rounds.count):
            raise ValueError("with train.epochs=0 and no rounds, nothing is trained. Raise either")
        if self.rounds.count and not self.data.validation_screens:
            raise ValueError("rounds go by validation. Set data.validation_screens above 0")
        return self

    def differences(self, other: "Recipe") -> list[str]:
        """The keys that keep a run of one from going on as a run of the other."""
        ours, theirs = (
            recipe.model_dump(mode="json", exclude={"rehearse": True, "eval": {"zoom"}}) for recipe in (self, other)
        )
        # Once the hub's latest has moved on, a run has to name the revision that it began with.
        theirs["model"]["revision"] = other.model.revision or self.model.revision
        adjustable = {"train": ADJUSTABLE, "rounds": ADJUSTABLE_IN_ROUNDS}
        return [
            f"{section}.{key}"
            for section, values in ours.items()
            for key in theirs[section] | values
            if values.get(key) != theirs[section].get(key) and key not in adjustable.get(section, ())
        ]


def load_recipe(name: str, overrides: Sequence[str] = ()) -> tuple[str, Recipe]:
    """`name` is a YAML file, a shipped recipe, or `auto`. Returns the recipe's short name with it."""
    shipped = shipped_recipes()
    path = shipped.get(_pick_for_hardware() if name == "auto" else name, Path(name))
    if not path.is_file():
        raise PointwrightError(f"There is no recipe {name}. Give a YAML file, or one of: auto, {', '.join(shipped)}.")
    return path.stem, load_settings(Recipe, path, overrides)


def shipped_recipes() -> dict[str, Path]:
    here = Path(__file__).parent
    folder = here / "configs" if (here / "configs").is_dir() else here.parents[2] / "configs"  # Wheel, or checkout.
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def _pick_for_hardware() -> str:
    gpu = find_gpu()
    if gpu is None:
        name, reason = "demo", "there is no CUDA GPU"
    else:
        name = next((name for name, least in _LEAST_GIB_OF_RECIPE.items() if gpu.total_gib >= least), "demo")
        reason = f"the {gpu.name} has {gpu.total_gib:.0f} GiB"
        if name == "demo":
            reason += ", and Qwen3-VL-4B needs a 16 GB card"
    say(f"Using the {name} recipe, because {reason}.")
    return name
