"""The `train` section of a recipe."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from pointwright.config import Settings
from pointwright.models import Model

# These decide how the work is done and not what is learnt, so a run may go on with other values.
ADJUSTABLE = frozenset({"tokens_per_batch", "gradient_checkpointing", "cache_gib", "checkpoint_minutes"})


class TrainSettings(Settings):
    epochs: PositiveInt = 1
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
