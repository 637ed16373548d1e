"""Failures that a user can mend. The command prints them as one line, without a traceback."""

import sys
from importlib.util import find_spec


class PointwrightError(Exception):
    """Its message names the cause and the remedy."""


class EngineError(PointwrightError):
    """The engine or endpoint gave no answer. This says nothing about the model's accuracy."""


class Cancelled(Exception):
    """Nobody waits for the answer any more."""


def first_line(error: BaseException) -> str:
    """A library's error, cut down to fit inside one of our messages."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__


_MODULES_OF_EXTRA = {
    "train": ("torch", "transformers", "peft", "accelerate", "tensorboard"),
    "serve": ("torch", "transformers", "llguidance", "fastapi", "fastapi_offline", "prometheus_client", "uvicorn"),
    "cuda": ("vllm",),
    "miniwob": ("miniwob",),
    "desktop": ("dbus_fast", "xcffib") if sys.platform == "linux" else ("xa11y",),
}


def require_extra(extra: str) -> None:
    for module in _MODULES_OF_EXTRA[extra]:
        if find_spec(module) is None:
            raise PointwrightError(
                f"This needs {module}, which is not installed. In the Pointwright checkout, run "
                f'`make setup` or `pip install ".[{extra}]"`.'
            )
