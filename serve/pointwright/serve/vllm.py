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
from pathlib import Path

from pointwright.chat import Caller, Chat, Reply, Sampling
from pointwright.engines.connection import Connection
from pointwright.engines.remote import RemoteEngine
from pointwright.errors import EngineError, PointwrightError
from pointwright.hardware import Gpu
from pointwright.models import Model
from pointwright.progress import say
from pointwright.serve.tether import tethered

_SERVED_NAME = "pointwright"
_START_SECONDS = 1800  # The first start compiles kernels.
_SPARE_GIB = 1.0  # vLLM's own CUDA context exists before it compares its share with what is free.
_ACTIVATION_GIB = 2.0
_CACHED_PROMPTS = 4
_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_OFFLINE": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    # Or warm-up compiles a top-k sampler that our requests never use.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
}


def launch_flags(model: Model, socket: Path, memory_share: float) -> list[str]:
    return [
        str(model.folder),
        f"--served-model-name={_SERVED_NAME}",
        f"--uds={socket}",
        "--dtype=bfloat16",
        f"--max-model-len={model.max_tokens}",
        "--max-num-seqs=64",
        f"--gpu-memory-utilization={memory_share:.3f}",
        "--generation-config=vllm",  # Or the model's own sampling temperature would apply.
        "--chat-template-content-format=openai",
        f"--mm-processor-kwargs={json.dumps({'size': model.dialect.processor_size()})}",
        f"--limit-mm-per-prompt={json.dumps({'image': 1, 'video': 0})}",
        "--disable-uvicorn-access-log",
    ]


def memory_share(gpu: Gpu, model: Model) -> float:
    """What the model can use, so that a large card has room for a second server; less if less is free."""
    text = model.text_config
    head_size = text.get("head_dim") or text["hidden_size"] // text["num_attention_heads"]
    # Keys and values of the longest prompt, at two bytes each.
    prompt_gib = model.max_tokens * text["num_hidden_layers"] * text["num_key_value_heads"] * head_size * 4 / 2**30
    weights_gib = sum(path.stat().st_size for path in model.folder.glob("model*.safetensors")) / 2**30
    least = weights_gib + _ACTIVATION_GIB + prompt_gib
    usable = min(gpu.free_gib - _SPARE_GIB, 0.9 * gpu.total_gib)
    if usable < least:
        raise PointwrightError(
            f"The {gpu.name} has {gpu.free_gib:.1f} GiB free, and this model needs {least + _SPARE_GIB:.1f}. "
            "Stop what else uses it, such as another server (see `nvidia-smi`)."
        )
    return min(usable, least + _ACTIVATION_GIB + _CACHED_PROMPTS * prompt_gib) / gpu.total_gib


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
def start_vllm(model: Model, share: float, subcommand: Sequence[str] = ("serve",)) -> Iterator[VllmEngine]:
    """`subcommand` is ("launch", "render") for vLLM's front end alone, which needs no GPU."""
    # Both are readable by their owner alone. The log stays if vLLM fails.
    with (
        tempfile.TemporaryDirectory(prefix="pointwright-") as private,
        tempfile.NamedTemporaryFile(prefix="pointwright-vllm-", suffix=".log", delete=False) as log,
    ):
        socket = Path(private) / "vllm.sock"
        command = [sys.executable, "-P", "-m", "vllm.entrypoints.cli.main", *subcommand]
        # vLLM runs tools such as ninja from this environment, which may not be activated.
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
        environment = _ENVIRONMENT | dict(os.environ) | {"PATH": path}
        environment.pop("VLLM_API_KEY", None)  # Meant for the user's own servers; it would lock us out.
        say(f"Starting vLLM, which can take minutes the first time. Its log is {log.name}.")
        with (
            tethered([*command, *launch_flags(model, socket, share)], environment, log) as process,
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
