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
from pointwright.http_guards import Access
from pointwright.models import Model
from pointwright.ports import claim_port, url_of
from pointwright.progress import say
from pointwright.serve.gateway import create_gateway
from pointwright.serve.limits import Limits
from pointwright.serve.vllm import VllmOptions, start_vllm

_SECONDS_TO_FINISH = 2  # For requests under way when the server stops.
_RUNNING_PER_REPLICA = 16  # vLLM batches them. The embedded engine takes one at a time.
_KEEP_ALIVE_SECONDS = 75  # Longer than clients keep a connection, or they would send on one that is closing.


@dataclass(frozen=True)
class Server:
    url: str
    engine: Engine
    engine_name: str


@contextmanager
def serving(
    model: Model,
    listener: socket.socket | None = None,
    *,
    options: VllmOptions | None = None,
    access: Access | None = None,
    queue_size: int = Limits.waiting,
) -> Iterator[Server]:
    options, access = options or VllmOptions(), access or Access()
    with listener or claim_port() as claimed:
        access.check_address(claimed.getsockname()[0])
        with _start_engine(model, options) as (engine, engine_name, reason):
            running = _RUNNING_PER_REPLICA * options.replicas if engine_name == "vllm" else 1
            gateway = create_gateway(engine, model, engine_name, access, Limits(running, queue_size))
            with listening(gateway, claimed) as url:
                key = " Requests need the API key." if access.api_key else ""
                ranks = "" if model.calibration else " Its confidence is not calibrated, and only ranks answers."
                say(f"Serving {model.name} at {url} with {reason}.{ranks}{key}")
                yield Server(url, engine, engine_name)


@contextmanager
def listening(app: FastAPI, listener: socket.socket) -> Iterator[str]:
    """Answers on a background thread until the block ends."""
    config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", timeout_keep_alive=_KEEP_ALIVE_SECONDS)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise EngineError("The gateway did not start. The lines above give the cause.")
            time.sleep(0.01)
        yield url_of(listener)
    finally:
        server.should_exit = True
        thread.join(_SECONDS_TO_FINISH)


def check_replicas(replicas: int) -> None:
    if replicas > 1 and not find_gpu():
        raise PointwrightError("Each replica needs a CUDA GPU, and there is none. Leave out --replicas.")


@contextmanager
def _start_engine(model: Model, options: VllmOptions) -> Iterator[tuple[Engine, str, str]]:
    check_replicas(options.replicas)
    if gpu := find_gpu():
        require_extra("cuda")
        with start_vllm(model, options) as engine:
            where = f"{options.replicas} GPUs" if options.replicas > 1 else f"the {gpu.name}"
            yield engine, "vllm", f"vLLM on {where}"
    else:
        from pointwright.engines.embedded import EmbeddedEngine

        reason = "the embedded transformers engine, as there is no CUDA GPU"
        yield EmbeddedEngine(model, options.cached_screenshots), "embedded", reason
