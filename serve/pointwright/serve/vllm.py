"""vLLM as a child process, reachable only through a private Unix socket."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pointwright.chat import MAX_IMAGES
from pointwright.engines.connection import Connection
from pointwright.errors import EngineError
from pointwright.hardware import Gpu, find_gpus
from pointwright.models import Model
from pointwright.progress import say
from pointwright.serve.tether import tethered
from pointwright.serve.vllm_engine import SERVED_NAME, VllmEngine
from pointwright.serve.vllm_images import memory_folder
from pointwright.serve.vllm_memory import MemoryPlan, plan_memory

_START_SECONDS = 1800  # The first start compiles kernels.
_SEQUENCES_AT_ONCE = 64
_DEFAULT_ENVIRONMENT = {"VLLM_USE_FLASHINFER_SAMPLER": "0"}  # Or warm-up compiles a sampler that we hardly use.
_FIXED_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # torch's process groups listen on the network even when they have one member.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
# Meant for the user's own servers. They would lock us out, log replies, or change the processes that start.
_WITHHELD = ("VLLM_API_KEY", "VLLM_DEBUG_LOG_API_SERVER_RESPONSE", "VLLM_USE_RUST_FRONTEND", "VLLM_DP_")


@dataclass(frozen=True)
class VllmOptions:
    replicas: int = 1  # Each on a GPU of its own.
    cached_screenshots: int | None = None  # On each replica, with their zoom crops. None is one, or what fits.


def launch_flags(model: Model, socket: Path, image_folder: Path | None, memory: MemoryPlan, replicas: int) -> list[str]:
    return [
        str(model.folder),
        f"--served-model-name={SERVED_NAME}",
        f"--uds={socket}",
        "--dtype=bfloat16",
        f"--max-model-len={model.max_tokens}",
        f"--max-num-seqs={_SEQUENCES_AT_ONCE}",
        # A prompt takes one step. Left to vLLM, this grows with the card, and so does what its profiling reserves.
        f"--max-num-batched-tokens={model.max_tokens}",
        f"--gpu-memory-utilization={memory.share:.4f}",
        "--enable-prefix-caching",
        f"--encoder-cache-size={memory.encoder_cache_tokens}",
        f"--mm-processor-cache-gb={memory.processor_cache_gib:.3f}",
        "--generation-config=vllm",  # Or the model's own sampling temperature would apply.
        "--chat-template-content-format=openai",
        f"--mm-processor-kwargs={json.dumps({'size': model.dialect.processor_size()})}",
        f"--limit-mm-per-prompt={json.dumps({'image': MAX_IMAGES, 'video': 0})}",
        "--disable-uvicorn-access-log",
        *([f"--allowed-local-media-path={image_folder}"] if image_folder else []),
        # Each further front end would have a processor cache of its own, and miss what the others hold.
        *([f"--data-parallel-size={replicas}", "--api-server-count=1"] if replicas > 1 else []),
    ]


def launch_environment(gpus: Sequence[Gpu]) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
    # vLLM runs tools such as ninja from this environment, which may not be activated.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    cards = {"CUDA_VISIBLE_DEVICES": ",".join(gpu.index for gpu in gpus)} if len(gpus) > 1 else {}
    return _DEFAULT_ENVIRONMENT | inherited | _FIXED_ENVIRONMENT | cards | {"PATH": path}


@contextmanager
def start_vllm(model: Model, options: VllmOptions, subcommand: Sequence[str] = ("serve",)) -> Iterator[VllmEngine]:
    """`subcommand` is ("launch", "render") for vLLM's front end alone, which needs no GPU."""
    gpus = find_gpus(options.replicas)
    memory = plan_memory(model, gpus, options.cached_screenshots)
    # All are readable by their owner alone. The log stays if vLLM fails.
    with (
        tempfile.TemporaryDirectory(prefix="pointwright-") as private,
        tempfile.NamedTemporaryFile(prefix="pointwright-vllm-", suffix=".log", delete=False) as log,
        memory_folder() as image_folder,
    ):
        socket = Path(private) / "vllm.sock"
        command = [sys.executable, "-P", "-m", "vllm.entrypoints.cli.main", *subcommand]
        command += launch_flags(model, socket, image_folder, memory, options.replicas)
        say(f"Starting vLLM, which can take minutes the first time. Its log is {log.name}.")
        with (
            tethered(command, launch_environment(gpus), log) as process,
            closing(Connection("http://localhost", socket=socket, attempts=3)) as connection,
        ):
            engine = VllmEngine(connection, process, Path(log.name), image_folder, options.replicas)
            _wait_until_ready(engine, log.name)
            try:
                yield engine
            finally:
                with suppress(EngineError):
                    engine.check()
                    Path(log.name).unlink(missing_ok=True)


def _wait_until_ready(engine: VllmEngine, log: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while engine.connection.status("/health", timeout=2) != 200:
        engine.check_process()
        if time.monotonic() > deadline:
            raise EngineError(f"vLLM was not ready after {_START_SECONDS // 60} minutes. Read {log}.")
        time.sleep(0.25)
