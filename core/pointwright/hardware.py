"""Which GPU there is. Only the standard library is used, so set-up can ask before it downloads torch."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from pointwright.errors import PointwrightError

GIB = 2**30
USE_CPU_HINT = "or set CUDA_VISIBLE_DEVICES= (empty) to use the CPU"
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"
_QUERY = "index,uuid,name,memory.total,memory.free,driver_version,compute_cap"
_OUR_CHOICE = "POINTWRIGHT_CHOSEN_GPU"  # Tells our own CUDA_VISIBLE_DEVICES from the user's.


@dataclass(frozen=True)
class Gpu:
    name: str
    total_gib: float
    free_gib: float
    driver: str
    capability: float
    uuid: str = ""
    index: str = "0"


def find_gpu(pci_devices: Path = _PCI_DEVICES) -> Gpu | None:
    """The first card that CUDA_VISIBLE_DEVICES names, else the one with most free memory.

    Under a distributed launcher, each process takes the card of its own local rank. CUDA is made to use that card.
    One that cannot be used is an error, never a reason to use the CPU.
    """
    named = [name.strip() for name in os.environ.get("CUDA_VISIBLE_DEVICES", "any").split(",")]
    if named[0] in ("", "-1"):
        return None
    rank = os.environ.get("LOCAL_RANK")
    if named != ["any"] and int(rank or 0) >= len(named):
        raise PointwrightError("More processes were started than CUDA_VISIBLE_DEVICES names GPUs. Start fewer.")
    visible = (rank or "any") if named == ["any"] else named[int(rank or 0)]
    if shutil.which("nvidia-smi") is None:
        if _has_nvidia_card(pci_devices):
            raise _unusable("nvidia-smi is not installed")
        return None
    found = _cards(visible)
    if not found:
        asker = "The launcher" if named == ["any"] else "CUDA_VISIBLE_DEVICES"
        raise PointwrightError(f"{asker} names GPU {visible}, which is not there. See `nvidia-smi -L`.")
    best = max(found, key=_merit)
    # nvidia-smi counts cards in bus order, and CUDA by default from the fastest.
    os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    if rank is None and "CUDA_VISIBLE_DEVICES" not in os.environ:
        os.environ["CUDA_VISIBLE_DEVICES"] = os.environ[_OUR_CHOICE] = best.index
    return _check_bf16(best)


def find_gpus(count: int) -> list[Gpu]:
    """The first cards that the user's CUDA_VISIBLE_DEVICES names, else those with most free memory. Empty on a CPU."""
    first = find_gpu()
    if first is None or count == 1:
        return [first] if first else []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible and visible != os.environ.get(_OUR_CHOICE):
        names = [name.strip() for name in visible.split(",") if "MIG" not in name]
        found = list(dict.fromkeys(gpu for name in names for gpu in _cards(name)))
    else:
        found = sorted(_cards("any"), key=_merit, reverse=True)
    if len(found) < count:
        raise PointwrightError(
            f"{count} replicas need a whole GPU each, and {len(found)} can be used. "
            "Ask for fewer, or check CUDA_VISIBLE_DEVICES."
        )
    return [_check_bf16(gpu) for gpu in found[:count]]


def gpu_holders(gpu: Gpu) -> list[str]:
    """The other processes that compute on a card. In a container the driver may list none."""
    reply = _ask_nvidia_smi("--query-compute-apps=gpu_uuid,pid,used_memory,process_name")
    rows = [line.split(", ", 3) for line in reply.stdout.splitlines() if line.startswith(f"{gpu.uuid}, ")]
    return [f"{name} (pid {pid}, {used} MiB)" for _, pid, used, name in rows if pid != str(os.getpid())]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cards(visible: str) -> list[Gpu]:
    reply = _ask_nvidia_smi(f"--query-gpu={_QUERY}")
    lines = (reply.stdout + reply.stderr).strip().splitlines()
    rows = [line.split(", ") for line in lines if line.count(", ") == _QUERY.count(",")]
    if reply.returncode or not rows:
        raise _unusable(lines[0].split(". ")[0].rstrip(".") if lines else "nvidia-smi lists no card")
    return [
        Gpu(name, _gib(total), _gib(free), driver, _number(capability), uuid, index)
        for index, uuid, name, total, free, driver, capability in rows
        if visible in ("any", index) or (visible.startswith("GPU-") and uuid.startswith(visible)) or "MIG" in visible
    ]


def _merit(gpu: Gpu) -> tuple[bool, int]:
    return gpu.capability >= 8, round(gpu.free_gib)


def _ask_nvidia_smi(query: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["nvidia-smi", query, "--format=csv,noheader,nounits"], capture_output=True, text=True, timeout=60
        )
    except subprocess.TimeoutExpired:
        raise _unusable("nvidia-smi does not answer") from None


def _gib(mebibytes: str) -> float:
    if mebibytes == "[N/A]":  # The card shares the host's memory.
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / GIB
    return _number(mebibytes) / 1024


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise _unusable(f"nvidia-smi answers {text}") from None


def _check_bf16(gpu: Gpu) -> Gpu:
    if gpu.capability < 8:
        raise PointwrightError(f"The {gpu.name} has no bf16. Use an Ampere or newer card, {USE_CPU_HINT}.")
    return gpu


def _has_nvidia_card(pci_devices: Path) -> bool:
    return any(
        vendor.read_text().strip() == _NVIDIA_VENDOR
        and vendor.with_name("class").read_text().startswith(_DISPLAY_CLASS)
        for vendor in pci_devices.glob("*/vendor")
    )


def _unusable(cause: str) -> PointwrightError:
    return PointwrightError(
        f"The NVIDIA driver is not usable ({cause}). Install driver 580 or newer and reboot, {USE_CPU_HINT}."
    )
