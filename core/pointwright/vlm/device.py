"""Where and in what precision the model runs."""

import torch

from pointwright.errors import PointwrightError
from pointwright.hardware import USE_CPU_HINT, find_gpu


def pick_device() -> torch.device:
    gpu = find_gpu()
    if gpu is None:
        return torch.device("cpu")
    if not torch.cuda.is_available():
        build = f"CUDA {torch.version.cuda}" if torch.version.cuda else "the CPU only"
        raise PointwrightError(
            f"torch, built for {build}, cannot use the {gpu.name} with driver {gpu.driver}. "
            f"Install driver 580 or newer and a CUDA build of torch, {USE_CPU_HINT}."
        )
    return torch.device("cuda")


def cpu_has_bf16() -> bool:
    cpu = torch.cpu.get_capabilities()
    return bool(cpu.get("avx512_bf16") or cpu.get("amx_bf16"))


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bf16 where the hardware multiplies in it. Emulated, it is far slower than fp32."""
    return torch.bfloat16 if device.type == "cuda" or cpu_has_bf16() else torch.float32
