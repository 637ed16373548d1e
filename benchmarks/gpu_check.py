"""Checks training on this GPU with a full-size Qwen3-VL-4B of random weights. On a CPU it runs at toy size."""

import argparse
import dataclasses
import json
import sys
import tempfile
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import torch
import yaml
from gpu_check_data import drawn_screens, widened, write_random_model
from gpu_check_parity import kernel_error, parity
from gpu_check_trials import peak_memory, plain_speed, reward_speed, shared_speed
from reporting import write_report

from pointwright.dialects import DIALECTS
from pointwright.errors import PointwrightError
from pointwright.geometry import Size
from pointwright.hardware import find_gpu
from pointwright.models import Model, resolve_model
from pointwright.progress import say
from pointwright.train.estimate import GIB, Needs
from pointwright.train.settings import TrainSettings
from pointwright.vlm.device import pick_device

GB_OF_RECIPE = {"gpu-16gb": 15, "gpu": 22, "gui-owl": 22, "gpu-80gb": 78}
TIMED_RECIPES = ("gpu", "gpu-80gb")
_TOY_SHRINK = 8  # Of each side of a screen.


def read_recipe(name: str, model: Model, shrink: int) -> tuple[Model, TrainSettings]:
    """Read here, since the command's own reader needs the browser's packages."""
    recipe = yaml.safe_load((Path(__file__).parent.parent / "configs" / f"{name}.yaml").read_text())
    speaks = {each.name: each for each in DIALECTS}[recipe["model"].get("dialect", model.dialect.name)]
    dialect = speaks(max(speaks.smallest_max_pixels, recipe["model"]["max_pixels"] // shrink**2))
    changes = {"screens_per_step": 2, "tokens_per_batch": 800} if shrink > 1 else {}
    return dataclasses.replace(model, dialect=dialect), TrainSettings(**recipe["train"] | changes)


def check(folder: Path) -> list[str]:
    """Writes the report, and returns what failed."""
    device, gpu = pick_device(), find_gpu()
    shrink = 1 if gpu else _TOY_SHRINK
    say(f"Making random weights on the {gpu.name}." if gpu else "There is no GPU, so this runs at toy size.")
    model = resolve_model(write_random_model(folder / "model", device, toy=not gpu))
    small, full_hd, four_k = (
        drawn_screens(folder / str(size), Size(size.width // shrink, size.height // shrink), count)
        for size, count in [(Size(896, 512), 1), (Size(1920, 1080), 32), (Size(3840, 2160), 1)]
    )
    wide_four_k = widened(four_k, folder / "wide-4k")
    agreement = {"kernel_error": kernel_error(device, 2048 // shrink)} | parity(model, small[0], device)
    say(f"Parity: {agreement}")
    limits = {"kernel_error": 0.02, "logprob_difference": 0.1, "gradient_error": 0.25}
    limits |= {"sampling_difference": 0.2, "reward_logprob_difference": 0.2, "reward_gradient_error": 0.25}
    failures = [f"{name} is {agreement[name]:.3f}" for name, most in limits.items() if not agreement[name] < most]
    memory: dict[str, dict[str, float | None]] = {}
    speeds: dict[str, float] = {}
    for name, limit in GB_OF_RECIPE.items():
        base, settings = read_recipe(name, model, shrink)
        estimate = Needs(base, settings).gpu_bytes
        if gpu and estimate > gpu.free_gib * GIB:
            say(f"{name}: skipped, as it needs about {estimate / 1e9:.0f} GB.")
            continue
        if settings.four_bit and not find_spec("bitsandbytes"):
            say(f"{name}: skipped, as bitsandbytes is not installed.")
            continue
        try:
            peak = peak_memory(base, settings, wide_four_k, device, limit * 1e9)
        except torch.OutOfMemoryError:
            peak = None
            failures.append(f"{name} needs more than {limit} GB")
        memory[name] = {"peak_gb": peak and round(peak / 1e9, 2), "estimated_gb": round(estimate / 1e9, 2)}
        say(f"{name}: {memory[name]}")
        if name in TIMED_RECIPES or not speeds:
            speeds[name] = shared_speed(base, settings, full_hd, device)
            say(f"{name}: {speeds[name]:.1f} targets a second")
    reward = reward_speed(
        *read_recipe(next(reversed(speeds)), model, shrink), widened(full_hd, folder / "wide"), device
    )
    say(f"Click reward: {reward}")
    failures += ["no sample was in a reward update"] * (not reward["share_in_updates"])
    plain = plain_speed(model, full_hd, device)
    figures = {
        "size": "full" if gpu else "toy",
        "versions": {name: version(name) for name in ("torch", "transformers", "peft")},
        "parity": agreement,
        "memory": memory,
        "targets_a_second": speeds | {"plain-loop": plain},
        "reward": reward,
        "ratios": {f"plain-loop/{name}": round(speed / plain, 2) for name, speed in speeds.items()},
        "failures": failures,
    }
    write_report("gpu-check", figures, gpu=gpu and gpu.name)
    print(json.dumps(figures, indent=2))
    return failures


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    try:
        Path("runs").mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gpu-check", dir="runs") as folder:  # /tmp may be held in memory.
            failures = check(Path(folder))
    except PointwrightError as error:
        sys.exit(f"error: {error}")
    if failures:
        sys.exit(f"Failed: {'; '.join(failures)}.")


if __name__ == "__main__":
    main()
