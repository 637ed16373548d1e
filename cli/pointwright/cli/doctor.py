"""What `doctor` checks on this machine. What a user may not need is a note, and what is broken is a failure."""

import asyncio
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Literal

from packaging.requirements import Requirement

from pointwright.agent.chromium import open_chromium
from pointwright.cli.preflight import check_compiler
from pointwright.data.mock.assets import FACES
from pointwright.errors import PointwrightError
from pointwright.hardware import find_gpu

Status = Literal["ok", "note", "fail"]
_INSTALL = "In the Pointwright checkout, run `make setup`."
_USES_OF_EXTRA = {"model": "running a model", "train": "training", "serve": "serving", "cuda": "vLLM and QLoRA"}


@dataclass(frozen=True)
class Finding:
    name: str
    status: Status
    message: str  # With the remedy, if one is needed.


def check_this_machine() -> list[Finding]:
    checks = {"gpu": _gpu, "versions": _versions, "extras": _extras, "browser": _browser, "fonts": _fonts}
    return [_finding(name, check) for name, check in checks.items()]


def describe(findings: Sequence[Finding]) -> str:
    marks = {"ok": "ok", "note": "note", "fail": "FAIL"}
    return "\n".join(f"{marks[each.status]:4}  {each.name:8}  {each.message}" for each in findings)


def _finding(name: str, check: Callable[[], tuple[Status, str]]) -> Finding:
    try:
        return Finding(name, *check())
    except PointwrightError as error:
        return Finding(name, "fail", str(error))


def _gpu() -> tuple[Status, str]:
    gpu = find_gpu()
    if gpu is None:
        return "note", "No CUDA GPU is in use. The small recipes, such as demo, run on the CPU."
    if _installed("torch"):
        # In a child, since a broken CUDA library can crash whoever loads it.
        code = (
            "from pointwright.vlm.device import pick_device as pick; import torch; torch.ones(1, device=pick()).item()"
        )
        trial = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
        if trial.returncode:
            last = (trial.stderr.strip().splitlines() or [f"exit code {trial.returncode}"])[-1]
            _, ours, message = last.partition("PointwrightError: ")
            return "fail", message if ours else f"torch cannot use the {gpu.name} ({last}). {_INSTALL}"
    if _installed("vllm"):
        check_compiler()
    return "ok", f"{gpu.name}, {gpu.free_gib:.1f} of {gpu.total_gib:.1f} GiB free, driver {gpu.driver}."


def _versions() -> tuple[Status, str]:
    base = _requirements("")
    faults = [f"{each.name} is missing" for each in base if not _installed(each.name)]
    faults += [
        f"{each.name} is {found}, not {each.specifier}"
        for extra in ("", *_USES_OF_EXTRA)
        for each in _requirements(extra)
        if (found := _installed(each.name)) and not each.specifier.contains(found, prereleases=True)
    ]
    if faults:
        return "fail", f"{'; '.join(dict.fromkeys(faults))}. {_INSTALL}"
    shown = [
        f"{name} {found}" for name in ("pointwright", "torch", "transformers", "vllm") if (found := _installed(name))
    ]
    return "ok", f"Python {platform.python_version()}, {', '.join(shown)}."


def _extras() -> tuple[Status, str]:
    wanted = [extra for extra in _USES_OF_EXTRA if extra != "cuda" or shutil.which("nvidia-smi")]
    lacking = [
        f"{_USES_OF_EXTRA[extra]} needs {', '.join(names)}"
        for extra in wanted
        if (names := [each.name for each in _requirements(extra) if not _installed(each.name)])
    ]
    if lacking:
        return "note", f"Data and scoring work, but {'; '.join(lacking)}. {_INSTALL}"
    return "ok", "All that this hardware can use are installed."


def _browser() -> tuple[Status, str]:
    async def version() -> str:
        async with open_chromium() as browser:
            return browser.version

    return "ok", f"Chromium {asyncio.run(version())} starts."


def _fonts() -> tuple[Status, str]:
    if missing := sorted({face.family for face in FACES if not face.path.is_file()}):
        return "fail", f"Mock pages lack {', '.join(missing)}. Install pointwright again."
    found = f"The {len({face.family for face in FACES})} families of mock pages are installed."
    if shutil.which("fc-list") and not subprocess.run(["fc-list"], capture_output=True).stdout.strip():
        return "note", f"{found} The system has none for your own pages. Run: sudo apt-get install fonts-noto-core"
    return "ok", found


def _requirements(extra: str) -> list[Requirement]:
    """Those of the base install and of one extra."""
    declared = map(Requirement, metadata.requires("pointwright") or ())
    return [each for each in declared if not each.marker or each.marker.evaluate({"extra": extra})]


def _installed(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
