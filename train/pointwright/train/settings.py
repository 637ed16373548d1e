"""The `train` and `rounds` sections of a recipe."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from pointwright.config import Settings
from pointwright.models import Model

# These decide how the work is done and not what is learnt, so a run may go on with other values.
ADJUSTABLE = frozenset({"tokens_per_batch", "gradient_checkpointing", "cache_gib", "checkpoint_minutes"})
# So that a round which fails does not strand the training before it.
ADJUSTABLE_IN_ROUNDS = frozenset({"count", "minutes", "patience", "learning_rate"})


class TrainSettings(Settings):
    epochs: NonNegativeInt = 1
    minutes: PositiveFloat | None = None
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: PositiveFloat = 1e-4
    screens_per_step: PositiveInt = 8
    steps_per_bundle: PositiveInt = 8
    crops: Annotated[float, Field(ge=0, le=1)] = 0
    lora_rank: PositiveInt = 32
    lora_alpha: PositiveInt = 64
    tower: bool = False
    four_bit: bool = False
    validations: PositiveInt = 4
    seed: int = 0
    tokens_per_batch: PositiveInt | None = None
    gradient_checkpointing: bool = True
    cache_gib: NonNegativeFloat = 20
    checkpoint_minutes: NonNegativeFloat = 10

    def token_budget(self, base: Model) -> int:
        return self.tokens_per_batch or base.max_tokens


class RoundSettings(Settings):
    count: NonNegativeInt = 0
    minutes: PositiveFloat | None = None
    patience: PositiveInt = 2
    screens: PositiveInt = 256
    objective: Literal["reward", "answers"] = "reward"
    samples: Annotated[int, Field(ge=2, le=64)] = 8
    temperature: Annotated[float, Field(ge=0.1, le=4)] = 1
    easy_share: Annotated[float, Field(ge=0, lt=1)] = 0.15
    learning_rate: PositiveFloat = 4e-5
    screens_per_step: PositiveInt = 8
