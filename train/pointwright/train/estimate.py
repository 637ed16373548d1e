"""What a run will need of time, disk and GPU memory, worked out from the model's config before its weights load."""

import math
import shutil
import time
from importlib.util import find_spec
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForImageTextToText

from pointwright.errors import PointwrightError
from pointwright.hardware import find_gpu, gpu_holders
from pointwright.models import Model
from pointwright.progress import duration
from pointwright.train.adapter import adapted_layers, is_language
from pointwright.train.checkpoints import KEPT
from pointwright.train.plan import Plan
from pointwright.train.settings import RoundSettings, TrainSettings
from pointwright.vlm.device import fastest_dtype

GIB = 2**30
_CUDA_OVERHEAD = 2 * GIB  # The context, kernels' workspaces, a chunk of logits and the allocator's slack.
_FOUR_BIT_BYTES = 0.52  # With the scales.
_SHARE_OF_MATMUL_SPEED = 0.45  # The rest goes to attention, norms and the optimizer.
_SECONDS_TO_DECODE_A_LAYER = 0.0015  # For one token. It is Python's time, whatever the device.


class Needs:
    def __init__(self, base: Model, settings: TrainSettings, processes: int = 1) -> None:
        self._base, self._settings, self._processes = base, settings, processes
        config = AutoConfig.from_pretrained(base.folder)
        with torch.device("meta"):
            module = AutoModelForImageTextToText.from_config(config)
        self._text, self._vision = config.text_config, config.vision_config
        self._weights: int = module.num_parameters()
        linear = adapted_layers(module, settings.model_copy(update={"tower": True}))
        self._language = sum(layer.weight.numel() for name, layer in linear.items() if is_language(name))
        self._tower = sum(layer.weight.numel() for name, layer in linear.items() if not is_language(name))
        sides = (sum(layer.weight.shape) for layer in adapted_layers(module, settings).values())
        self._adapter = sum(sides) * settings.lora_rank
        self._patches_a_token = (getattr(config, "scale_factor", None) or self._vision.spatial_merge_size) ** 2
        levels = 1 + len(getattr(self._vision, "deepstack_visual_indexes", ()))
        self._feature_bytes_a_token = 2 * levels * self._text.hidden_size

    @property
    def gpu_bytes(self) -> float:
        """For a full batch that holds the largest image."""
        settings, text, vision = self._settings, self._text, self._vision
        tokens = settings.token_budget(self._base)
        weights = 2 * self._weights - (2 - _FOUR_BIT_BYTES) * self._language * settings.four_bit
        adapter = 18 * self._adapter  # Weights, gradients and two moments in fp32, and a bf16 copy.
        width = text.num_attention_heads * getattr(text, "head_dim", text.hidden_size // text.num_attention_heads)
        kept, passing = self._activations(
            tokens, text.num_hidden_layers, text.hidden_size, width, text.intermediate_size
        )
        patches = self._patches_a_token * (tokens if settings.tower else min(tokens, self._base.max_tokens))
        depth = getattr(vision, "depth", None) or vision.num_hidden_layers
        tower = self._activations(patches, depth, vision.hidden_size, vision.hidden_size, vision.intermediate_size)
        passes = kept + tower[0] + max(passing, tower[1]) if settings.tower else max(kept + passing, tower[1] // 4)
        return float(weights + adapter + passes + 2 * tokens * self._feature_bytes_a_token + _CUDA_OVERHEAD)

    @property
    def disk_bytes(self) -> int:
        """The model folder and the checkpoints, one of them being written."""
        return 2 * self._weights + (4 + 16 * (KEPT + 1)) * self._adapter

    def check_devices(self, rounds: RoundSettings) -> None:
        settings = self._settings
        if settings.four_bit and not find_spec("bitsandbytes"):
            raise PointwrightError("train.four_bit needs bitsandbytes. Run `pip install bitsandbytes`.")
        stages = [
            ("train", settings.screens_per_step, settings.epochs),
            ("rounds", rounds.screens_per_step, rounds.count),
        ]
        for section, screens, is_run in stages:
            if is_run and screens < self._processes:
                raise PointwrightError(
                    f"A step has {screens} screens, too few for {self._processes} processes. "
                    f"Raise {section}.screens_per_step, or start fewer."
                )
        self._check_gpu()

    def check_disk(self, workspace: Path, data_bytes: float = 0) -> float:
        """Returns how many bytes the feature cache may take."""
        workspace.mkdir(parents=True, exist_ok=True)
        reusable = sum(
            path.stat().st_size for name in ("checkpoints", "features") for path in workspace.glob(f"{name}/*")
        )
        free, needed = shutil.disk_usage(workspace).free + reusable, self.disk_bytes + data_bytes
        if free < needed:
            raise PointwrightError(
                f"This run needs about {needed / GIB:,.1f} GiB of disk, and {workspace} has {free / GIB:,.1f} GiB. "
                "Free some, or choose an --out on another disk."
            )
        return 0 if self._settings.tower else min(self._settings.cache_gib * GIB, (free - needed) / 2)

    def describe_work(self, plan: Plan, device: torch.device, cache_bytes: float) -> str:
        settings = self._settings
        work, exams = list(plan.work()), settings.validations + 1
        recurring = sum((each.screens * each.recurs + each.exam_screens) * each.image_tokens for each in work)
        cached = min(recurring * self._feature_bytes_a_token, cache_bytes)
        cached_share = cached and cached / (recurring * self._feature_bytes_a_token)
        backward = 2 + settings.gradient_checkpointing  # Frozen weights get no gradient, which saves one pass.
        flops = waits = 0.0
        for each in work:
            examined = each.exam_screens * exams
            repeats = max(0, each.visits * (1 - each.crops) - each.screens) + examined - each.exam_screens
            encodings = each.visits * (backward if settings.tower else 1) + examined - repeats * cached_share
            flops += 2 * self._language * each.tokens * (each.visits * backward + examined)
            flops += 2 * self._tower * each.image_tokens * self._patches_a_token * encodings
            waits += examined * each.decoded_tokens * self._text.num_hidden_layers * _SECONDS_TO_DECODE_A_LAYER
        seconds = (flops / (_matmul_flops(device) * _SHARE_OF_MATMUL_SPEED) + waits) / self._processes
        budget = (settings.minutes or math.inf) * 60
        return (
            f"Training {self._adapter:,} LoRA weights on {self._processes} x {device.type} in "
            f"{str(fastest_dtype(device)).removeprefix('torch.')}. All {plan.steps:,} steps need roughly "
            f"{duration(seconds)}, {(self.disk_bytes + cached) / GIB:.1f} GiB of disk"
            + (f" and {self.gpu_bytes / GIB:.0f} GiB of GPU memory." if device.type == "cuda" else " and no GPU.")
            + (f" The time budget ends it after {duration(budget)}." if seconds > budget else "")
        )

    def _check_gpu(self) -> None:
        gpu, needed = find_gpu(), self.gpu_bytes / GIB
        if gpu is None or gpu.free_gib >= needed:
            return
        holders = gpu_holders(gpu) if gpu.total_gib >= needed else []
        remedy = f"Stop what holds the rest: {', '.join(holders)}. Or use" if holders else "Use"
        raise PointwrightError(
            f"Training needs about {needed:.1f} GiB on the {gpu.name}, which has {gpu.free_gib:.1f} of "
            f"{gpu.total_gib:.1f} GiB free. {remedy} a smaller recipe, such as gpu-16gb, or lower model.max_pixels."
        )

    def _activations(self, tokens: int, layers: int, hidden: int, attention: int, mlp: int) -> tuple[int, int]:
        """The bytes kept for the backward pass, and those that one layer's passes take on top."""
        layer = tokens * (16 * hidden + 13 * attention + 7 * mlp)  # Norms keep fp32 copies.
        if self._settings.gradient_checkpointing:
            return layers * tokens * 2 * hidden, 2 * layer
        return layers * layer, layer


def _matmul_flops(device: torch.device) -> float:
    side = 4096 if device.type == "cuda" else 768
    matrix = torch.randn(side, side, dtype=fastest_dtype(device), device=device)
    times = []
    for _ in range(5):
        started = time.perf_counter()
        float((matrix @ matrix)[0, 0])
        times.append(time.perf_counter() - started)
    return 2 * side**3 / min(times)
