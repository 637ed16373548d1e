"""Checks that come before any large download."""

import os
import shutil
import sysconfig
from pathlib import Path

from pointwright.errors import PointwrightError, require_extra
from pointwright.hardware import find_gpu


def check_machine(*, training: bool = False, serving: bool = False) -> None:
    gpu = find_gpu()
    if training:
        require_extra("train")
    if serving:
        require_extra("serve")
    if gpu:
        if serving:
            require_extra("cuda")
        from pointwright.vlm.device import pick_device

        pick_device()
        if serving:
            check_compiler()


def check_compiler() -> None:
    """vLLM's Triton kernels build a small C module at first use, which in a run comes after training."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    if not compiler or not (Path(sysconfig.get_path("include")) / "Python.h").exists():
        raise PointwrightError(
            "vLLM needs a C compiler and Python's headers. "
            f"Run: sudo apt-get install gcc python{sysconfig.get_python_version()}-dev"
        )
