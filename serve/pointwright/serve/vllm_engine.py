"""The engine that asks our own vLLM."""

import re
import subprocess
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pointwright.chat import Caller, Chat, Reply, Sampling, images_of
from pointwright.engines.completions import BrokeOff, Request, ask, chat_request, gather
from pointwright.engines.connection import Connection, Line, Refused
from pointwright.errors import EngineError
from pointwright.serve.vllm_images import parcel

SERVED_NAME = "pointwright"
_HEALTH_SECONDS = 1
_LONGEST_SILENCE_SECONDS = 120


@dataclass(frozen=True)
class Question:
    with_pixels: Request
    by_name: Request
    headers: dict[str, str]


class VllmEngine:
    def __init__(
        self,
        connection: Connection,
        process: subprocess.Popen[bytes],
        log: Path,
        image_folder: Path | None,
        replicas: int = 1,
    ) -> None:
        self.connection = connection
        self._process, self._log = process, log
        self._image_folder, self._replicas = image_folder, replicas
        self._silent_since: float | None = None

    def complete(self, chats: Sequence[Chat], sampling: Sampling, caller: Caller | None = None) -> list[Reply]:
        caller = caller or Caller()
        caller.check()
        self.check_process()
        try:
            with self.questions(chats, sampling, stream=bool(caller.hear)) as questions:
                return gather([partial(self._ask, each, each is questions[0], caller) for each in questions], caller)
        except EngineError:
            self.check()  # If it died meanwhile, that is the better explanation.
            raise

    @contextmanager
    def questions(self, chats: Sequence[Chat], sampling: Sampling, *, stream: bool = False) -> Iterator[list[Question]]:
        with ExitStack() as stack:
            images = images_of(chats[0])
            parcels = {id(image): stack.enter_context(parcel(image, self._image_folder)) for image in images}
            headers = {}
            if images and self._replicas > 1:  # Caches are a replica's own. A longer chat keeps its first image.
                rank = zlib.crc32(parcels[id(images[0])].sha256.encode()) % self._replicas
                headers["X-data-parallel-rank"] = str(rank)

            def request(chat: Chat, with_pixels: bool) -> Request:
                parts = {key: each.part(with_pixels=with_pixels) for key, each in parcels.items()}
                return chat_request(SERVED_NAME, chat, sampling, lambda image: parts[id(image)], stream=stream)

            yield [Question(request(chat, True), request(chat, False), headers) for chat in chats]

    def check(self) -> None:
        """The front end outlives a dead engine core for a while. A slow front end is busy, unless it stays silent."""
        self.check_process()
        status = self.connection.status("/health", _HEALTH_SECONDS)
        now = time.monotonic()
        silent_since = self._silent_since = (self._silent_since or now) if status == "slow" else None
        if status != 200 and (silent_since is None or now - silent_since > _LONGEST_SILENCE_SECONDS):
            raise self._stopped("its engine no longer answers")

    def check_process(self) -> None:
        if self._process.poll() is not None:
            raise self._stopped(f"exit code {self._process.returncode}")

    def _ask(self, question: Question, is_first: bool, caller: Caller, line: Line) -> Reply:
        try:
            request = question.with_pixels if is_first else question.by_name
            return ask(self.connection, request, line, caller, question.headers)
        except (Refused, BrokeOff) as error:
            if is_first and isinstance(error, Refused):
                raise
        # The image was evicted, or the front end and the engine disagreed on whether they held it.
        return ask(self.connection, question.with_pixels, line, caller, question.headers)

    def _stopped(self, fallback: str) -> EngineError:
        log = self._log.read_text(encoding="utf-8", errors="replace") if self._log.exists() else ""
        return EngineError(
            f"vLLM stopped ({cause_of_death(log) or fallback}). Read {self._log}, then start the server again."
        )


def cause_of_death(log: str) -> str | None:
    """The exception that ends the first traceback, or a refusal of the command line. The engine core's come first."""
    lines = [line for line in log.splitlines() if not re.search(r"\b(DEBUG|INFO|WARNING)\b|Cache miss for", line)]
    lines.sort(key=lambda line: "(EngineCore" not in line)
    found = re.search(r"\w+(Error|Exception): .+|(?<=: )error: .+", "\n".join(lines))
    return found[0].strip()[:300] if found else None
