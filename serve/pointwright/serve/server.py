"""Starts the engine that suits the hardware, and the gateway in front of it."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import uvicorn
from fastapi import FastAPI

from pointwright.engines import Engine
from pointwright.errors import EngineError, PointwrightError, require_extra
from pointwright.hardware import find_gpu
from pointwright.models import Model
from pointwright.progress import say
from pointwright.serve.gateway import create_gateway
from pointwright.serve.vllm import VllmOptions, start_vllm

_SECONDS_TO_FINISH = 2  # For requests under way when the server stops.


@dataclass(frozen=True)
class Server:
    url: str
    engine: Engine
    engine_name: str


def claim_port(port: int = 0) -> socket.socket:
    """Taken before anything slow, so that a busy port shows at once. Port 0 is any free one."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise PointwrightError(
            f"Cannot listen on port {port} ({cause}). Stop what holds it, or choose another with --port."
        ) from None


@contextmanager
def serving(model: Model, listener: socket.socket | None = None) -> Iterator[Server]:
    with (
        listener or claim_port() as claimed,
        _start_engine(model) as (engine, engine_name, reason),
        listening(create_gateway(engine, model, engine_name), claimed) as url,
    ):
        say(f"Serving {model.name} at {url} with {reason}.")
        yield Server(url, engine, engine_name)


@contextmanager
def listening(app: FastAPI, listener: socket.socket) -> Iterator[str]:
    """Answers on a background thread until the block ends."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off"))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise EngineError("The gateway did not start. The lines above give the cause.")
            time.sleep(0.01)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join(_SECONDS_TO_FINISH)


@contextmanager
def _start_engine(model: Model) -> Iterator[tuple[Engine, str, str]]:
    if gpu := find_gpu():
        require_extra("cuda")
        with start_vllm(model, VllmOptions()) as engine:
            yield engine, "vllm", f"vLLM on the {gpu.name}"
    else:
        from pointwright.engines.embedded import EmbeddedEngine

        yield EmbeddedEngine(model), "embedded", "the embedded transformers engine, as there is no CUDA GPU"
