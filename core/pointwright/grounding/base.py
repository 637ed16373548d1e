"""What users call, wherever the model runs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from pointwright.chat import Chat, Reply, Sampling
from pointwright.errors import EngineError, PointwrightError, require_extra
from pointwright.examples import Answer
from pointwright.images import ImageSource
from pointwright.models import Identity, resolve_model

MAX_INSTRUCTIONS = 256  # In one request to the gateway.
MAX_INSTRUCTION_LENGTH = 1000


class Grounder(ABC):
    identity: Identity

    @staticmethod
    def connect(
        url: str,
        *,
        api_key: str | None = None,
        dialect: str | None = None,
        served_name: str | None = None,
        max_pixels: int | None = None,
    ) -> "Grounder":
        """Ask a running `pointwright serve` or, given a dialect, any OpenAI-compatible server."""
        from pointwright.grounding.served import connect

        return connect(url, api_key, dialect, served_name, max_pixels)

    @staticmethod
    def load(model: str | Path) -> "Grounder":
        """Run a model folder or a hub model in this process."""
        require_extra("serve")
        from pointwright.engines.embedded import EmbeddedEngine
        from pointwright.grounding.direct import EngineGrounder
        from pointwright.vlm.device import pick_device

        pick_device()  # A broken driver shows before the download.
        resolved = resolve_model(model)
        return EngineGrounder.of(EmbeddedEngine(resolved), resolved)

    @property
    def calibrated(self) -> bool:
        """Whether a confidence is a chance of being right. Otherwise it only ranks answers."""
        return self.identity.calibration is not None

    @property
    def name(self) -> str:
        return self.identity.name

    def chat(self, chat: Chat, sampling: Sampling) -> Reply:
        """Any question to the same model, so that one server can both decide and point."""
        raise EngineError(f"{type(self).__name__} can only point. Give the agent a planner.")

    def locate(self, image: ImageSource, instruction: str, *, zoom: bool | None = None) -> Answer:
        return self.locate_all(image, [instruction], zoom=zoom)[0]

    @abstractmethod
    def locate_all(self, image: ImageSource, instructions: Sequence[str], *, zoom: bool | None = None) -> list[Answer]:
        """One answer an instruction. The screenshot is encoded once for all of them.

        By default a click gets a second look, on a crop, where the screenshot was shrunk or the answer is unsure.
        """


def check_instructions(instructions: Sequence[str]) -> None:
    if isinstance(instructions, str) or not instructions:
        raise PointwrightError('There are no instructions. Give a list, such as ["the Save button"].')
    for instruction in instructions:
        if not instruction.strip():
            raise PointwrightError('An instruction is empty. Name the target, such as "the Save button".')
        if len(instruction) > MAX_INSTRUCTION_LENGTH:
            raise PointwrightError(f"An instruction is over {MAX_INSTRUCTION_LENGTH} characters. Shorten it.")
