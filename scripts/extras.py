"""Prints the extras that this hardware can use. It runs before anything is installed."""

import ctypes
import sys

from pointwright.errors import PointwrightError
from pointwright.hardware import USE_CPU_HINT, Gpu, find_gpu

# The pinned torch and vLLM wheels are built for CUDA 13.
_OLDEST_DRIVER, _OLDEST_CUDA = 580, 13_000


def _runs_our_wheels(gpu: Gpu) -> bool:
    if int(gpu.driver.split(".")[0]) >= _OLDEST_DRIVER:
        return True
    version = ctypes.c_int()  # NVIDIA's compatibility library lets an older driver do.
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return False
    return version.value >= _OLDEST_CUDA


try:
    found = find_gpu()
except PointwrightError as error:
    sys.exit(f"error: {error}")
if found and not _runs_our_wheels(found):
    sys.exit(f"error: NVIDIA driver {found.driver} is too old. Install {_OLDEST_DRIVER} or newer, {USE_CPU_HINT}.")
print("train,serve,desktop,ocr,miniwob,postgres" + ",cuda" * bool(found))
