"""What the training benchmark asks of a side, and what comes back. Every side's environment can import it."""

import json
import sys
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self


@dataclass(frozen=True)
class Job:
    model: str  # The base model's folder.
    max_pixels: int
    processor_size: dict[str, int]
    dtype: str
    device: str
    data: str  # A dataset folder for our side, a JSON Lines file of chats for a peer.
    settings: dict[str, Any]  # A recipe's `train` section.
    out: str
    lora_targets: list[str] = field(default_factory=list)  # From here on, for peers only.
    rows_a_pass: int = 1
    passes_a_step: int = 1
    stock_loss: bool = False

    @classmethod
    def given(cls) -> Self:
        return cls(**json.loads(Path(sys.argv[1]).read_text()))

    @property
    def tuned(self) -> Path:
        return Path(self.out) / "model"

    @property
    def outcome(self) -> Path:
        return Path(self.out) / "outcome.json"


class Step(NamedTuple):
    seconds: float  # Since the weights were loaded.
    targets: int
    loss: float


class Row(NamedTuple):
    """Token ids, as a peer's model was fed them."""

    prompt: list[int]  # All before the first answer, image tokens included.
    answers: list[list[int]]  # The stretches that carry a loss.


@dataclass(frozen=True)
class Outcome:
    trainable: int
    versions: dict[str, str]
    steps: list[Step] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = json.loads(path.read_text())
        steps, rows = [Step(*step) for step in stored["steps"]], [Row(*row) for row in stored["rows"]]
        return cls(**stored | {"steps": steps, "rows": rows})


def versions_with(trainer: str) -> dict[str, str]:
    return {name: version(name) for name in (trainer, "torch", "transformers", "peft", "accelerate")}
