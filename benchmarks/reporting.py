"""Where a benchmark's figures go, with the hardware that gave them."""

import os
import platform
from collections.abc import Mapping
from pathlib import Path

import psutil

from pointwright.files import write_json

CORES = os.cpu_count() or 1


def write_report(name: str, figures: Mapping[str, object], **more_hardware: object) -> None:
    hardware = {"machine": platform.machine(), "cores": CORES, "memory": psutil.virtual_memory().total}
    write_json(Path(f"runs/bench/{name}.json"), {"hardware": hardware | more_hardware, **figures})
