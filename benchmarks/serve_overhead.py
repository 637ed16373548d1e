"""What a request with a 4K screenshot costs over HTTP, once the model's own time is taken out."""

import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fastapi import FastAPI
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from pointwright.dialects import Qwen3VL
from pointwright.engines import Engine
from pointwright.engines.connection import Connection
from pointwright.engines.embedded import EmbeddedEngine
from pointwright.examples import Screen
from pointwright.grounding import Grounder
from pointwright.hardware import find_gpu
from pointwright.models import Model
from pointwright.ports import claim_port
from pointwright.serve.gateway import create_gateway
from pointwright.serve.server import listening
from pointwright.serve.vllm_engine import VllmEngine
from pointwright.serve.vllm_images import memory_folder


class ModelClock:
    """Adds up the time inside torch modules."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._depth = 0

    def enter(self, *_: object) -> None:
        self.seconds -= 0 if self._depth else time.perf_counter()
        self._depth += 1

    def leave(self, *_: object) -> None:
        self._depth -= 1
        self.seconds += 0 if self._depth else time.perf_counter()


def overhead_ms(model: Model, screens: Sequence[Screen], questions: int) -> dict[str, list[float]]:
    """For one and for several questions. The hand-over to vLLM is timed for Qwen3-VL at its full 4K."""
    times = {}
    for count in (1, questions):
        with _instant_vllm() as engine:
            qwen = replace(model, dialect=Qwen3VL(), manifest=None)
            times[f"vllm-{count}"] = _time(engine, qwen, screens, count, ModelClock())
        if not find_gpu():  # A GPU goes on working after a module returns.
            clock, embedded = ModelClock(), EmbeddedEngine(model)
            with register_module_forward_pre_hook(clock.enter), register_module_forward_hook(clock.leave):
                times[f"embedded-{count}"] = _time(embedded, model, screens, count, clock)
    return times


def _time(engine: Engine, model: Model, screens: Sequence[Screen], questions: int, clock: ModelClock) -> list[float]:
    times = []
    with claim_port() as listener, listening(create_gateway(engine, model, "timed"), listener) as url:
        grounder = Grounder.connect(url)
        for screen in screens:
            started = time.perf_counter() - clock.seconds
            grounder.locate_all(screen.image, [target.instruction for target in screen.targets[:questions]], zoom=False)
            times.append(1000 * (time.perf_counter() - clock.seconds - started))
    return times[1:]  # The first warms up.


@contextmanager
def _instant_vllm() -> Iterator[Engine]:
    """Our side of vLLM, in front of a stand-in that refuses every target at once."""
    stand_in = FastAPI()

    @stand_in.post("/v1/chat/completions")
    async def complete(request: dict[str, object]) -> dict[str, object]:
        return {"choices": [{"message": {"content": '{"point_2d": null}'}, "finish_reason": "stop"}]}

    with (
        claim_port() as listener,
        listening(stand_in, listener) as url,
        memory_folder() as images,
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as alive,
    ):
        yield VllmEngine(Connection(url), alive, Path(log.name), images)
