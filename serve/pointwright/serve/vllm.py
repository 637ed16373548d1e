"""vLLM as a child process, reachable only through a private Unix socket."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pointwright.chat import MAX_IMAGES, Caller, Chat, Reply, Sampling
from pointwright.engines.connection import Connection
from pointwright.engines.remote import RemoteEngine
from pointwright.errors import EngineError
from pointwright.hardware import Gpu, find_gpus
from pointwright.models import Model
from pointwright.progress import say
from pointwright.serve.tether import tethered
from pointwright.serve.vllm_memory import MemoryPlan, plan_memory

_SERVED_NAME = "pointwright"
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


def launch_flags(model: Model, socket: Path, memory: MemoryPlan, replicas: int) -> list[str]:
    return [
        str(model.folder),
        f"--served-model-name={_SERVED_NAME}",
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
        # Each further front end would have a processor cache of its own, and miss what the others hold.
        *([f"--data-parallel-size={replicas}", "--api-server-count=1"] if replicas > 1 else []),
    ]


def launch_environment(gpus: Sequence[Gpu]) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
    # vLLM runs tools such as ninja from this environment, which may not be activated.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    cards = {"CUDA_VISIBLE_DEVICES": ",".join(gpu.index for gpu in gpus)} if len(gpus) > 1 else {}
    return _DEFAULT_ENVIRONMENT | inherited | _FIXED_ENVIRONMENT | cards | {"PATH": path}


def cause_of_death(log: str) -> str | None:
    """The exception that ends the first traceback, or a refusal of the command line."""
    lines = "\n".join(line for line in log.splitlines() if not re.search(r"\b(DEBUG|INFO|WARNING)\b", line))
    found = re.search(r"\w+(Error|Exception): .+|(?<=: )error: .+", lines)
    return found[0].strip()[:300] if found else None


class VllmEngine(RemoteEngine):
    def __init__(self, connection: Connection, process: subprocess.Popen[bytes], log: Path) -> None:
        super().__init__(connection, _SERVED_NAME)
        self._process = process
        self._log = log

    def complete(self, chats: Sequence[Chat], sampling: Sampling, caller: Caller | None = None) -> list[Reply]:
        self.check()
        try:
            return super().complete(chats, sampling)
        except EngineError:
            self.check()  # If it died meanwhile, that is the better explanation.
            raise

    def check(self) -> None:
        if self._process.poll() is not None:
            log = self._log.read_text(encoding="utf-8", errors="replace")
            cause = cause_of_death(log) or f"exit code {self._process.returncode}"
            raise EngineError(f"vLLM stopped ({cause}). Read {self._log}, then start the server again.")


@contextmanager
def start_vllm(model: Model, options: VllmOptions, subcommand: Sequence[str] = ("serve",)) -> Iterator[VllmEngine]:
    """`subcommand` is ("launch", "render") for vLLM's front end alone, which needs no GPU."""
    gpus = find_gpus(options.replicas)
    memory = plan_memory(model, gpus, options.cached_screenshots)
    # Both are readable by their owner alone. The log stays if vLLM fails.
    with (
        tempfile.TemporaryDirectory(prefix="pointwright-") as private,
        tempfile.NamedTemporaryFile(prefix="pointwright-vllm-", suffix=".log", delete=False) as log,
    ):
        socket = Path(private) / "vllm.sock"
        command = [sys.executable, "-P", "-m", "vllm.entrypoints.cli.main", *subcommand]
        command += launch_flags(model, socket, memory, options.replicas)
        say(f"Starting vLLM, which can take minutes the first time. Its log is {log.name}.")
        with (
            tethered(command, launch_environment(gpus), log) as process,
            closing(Connection("http://localhost", socket=socket, attempts=3)) as connection,
        ):
            engine = VllmEngine(connection, process, Path(log.name))
            _wait_until_ready(engine, socket, log.name)
            try:
                yield engine
            finally:
                if process.poll() is None:
                    Path(log.name).unlink()


def _wait_until_ready(engine: VllmEngine, socket: Path, log: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    with closing(Connection("http://localhost", socket=socket, attempts=1)) as probe:
        while time.monotonic() < deadline:
            engine.check()
            try:
                probe.get("/health", timeout=2)
            except EngineError:
                time.sleep(0.25)
            else:
                return
    raise EngineError(f"vLLM was not ready after {_START_SECONDS // 60} minutes. Read {log}.")
