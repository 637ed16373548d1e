"""How much of each card vLLM takes, and how large its caches are."""

from collections.abc import Sequence
from dataclasses import dataclass

from pointwright.errors import PointwrightError
from pointwright.hardware import GIB, Gpu
from pointwright.models import Model

_IMAGES_A_SCREENSHOT = 10  # Itself and nine zoom crops, which are enlarged to the same size.
_SPARE_GIB = 1.0  # vLLM's own CUDA context exists before it compares its share with what is free.
_WORKSPACE_GIB = 1.5  # CUDA graphs, kernels' buffers and logits.
_SLACK_GIB = 2.0  # In case vLLM's profiling run reserves more than is worked out here.
_LARGEST_SHARE = 0.9
_PROCESSED_BYTES_A_PIXEL = 24  # At most: three channels in fp32, which Qwen's processors hold twice.


@dataclass(frozen=True)
class MemoryPlan:
    share: float  # Of each card's whole memory.
    encoder_cache_tokens: int
    processor_cache_gib: float  # In the host's memory.


def plan_memory(model: Model, gpus: Sequence[Gpu], cached_screenshots: int | None = None) -> MemoryPlan:
    """By default the caches hold one screenshot of the largest size with all its crops, or as much as fits."""
    images = _IMAGES_A_SCREENSHOT * (1 if cached_screenshots is None else cached_screenshots)
    processor_gib = max(images, _IMAGES_A_SCREENSHOT) * model.dialect.max_pixels * _PROCESSED_BYTES_A_PIXEL / GIB
    share = _LARGEST_SHARE
    if gpus:
        least, an_image = _needs_gib(model)
        # vLLM takes one share for all cards, so the fullest card caps it and the smallest decides what it holds.
        fullest = min(gpus, key=lambda gpu: (gpu.free_gib - _SPARE_GIB) / gpu.total_gib)
        smallest = min(gpu.total_gib for gpu in gpus)
        usable = min(share, (fullest.free_gib - _SPARE_GIB) / fullest.total_gib) * smallest
        if usable < least:
            raise _too_little(gpus, least)
        fitting = max(0, int((usable - least - _SLACK_GIB) / an_image))
        if cached_screenshots and fitting < images:
            raise PointwrightError(
                f"The free GPU memory holds {fitting // _IMAGES_A_SCREENSHOT} screenshots with their zoom crops, at "
                f"{an_image * _IMAGES_A_SCREENSHOT:.1f} GiB each. Lower --cached-screenshots, or leave it out."
            )
        share = min(usable, least + _SLACK_GIB + images * an_image) / smallest
        images = min(images, fitting)
    return MemoryPlan(
        share, model.max_tokens + images * model.dialect.max_image_tokens(), processor_gib * max(1, len(gpus))
    )


def _needs_gib(model: Model) -> tuple[float, float]:
    """What it takes to answer the longest prompt, and what each cached image adds. Numbers take two bytes."""
    text = model.text_config
    hidden = text["hidden_size"]
    head_size = text.get("head_dim") or hidden // text["num_attention_heads"]
    keys_and_values = 2 * text["num_hidden_layers"] * text["num_key_value_heads"] * head_size
    features = 4 * hidden  # At most: Qwen3-VL's tower gives four levels.
    kept = 2 * (keys_and_values + features) / GIB
    # The profiling run takes one step of the most tokens. The tower's peak is about as high, and comes before.
    passing = 2 * (3 * text["intermediate_size"] + 8 * hidden) / GIB
    least = weights_gib(model) + _WORKSPACE_GIB + model.max_tokens * (kept + passing)
    return least, model.dialect.max_image_tokens() * kept


def least_gib(model: Model) -> float:
    return _needs_gib(model)[0]


def weights_gib(model: Model) -> float:
    return sum(path.stat().st_size for path in model.folder.glob("model*.safetensors")) / GIB


def _too_little(gpus: Sequence[Gpu], least: float) -> PointwrightError:
    gpu = min(gpus, key=lambda gpu: gpu.free_gib)
    needed = max(least + _SPARE_GIB, least / _LARGEST_SHARE)
    if gpu.free_gib >= needed:
        return PointwrightError(
            "vLLM takes the same share of every card, and no share suits these. "
            "Name cards of one size in CUDA_VISIBLE_DEVICES."
        )
    remedy = "Stop what else uses it, such as another server (see `nvidia-smi`)."
    return PointwrightError(
        f"The {gpu.name} has {gpu.free_gib:.1f} GiB free, and this model needs {needed:.1f}. "
        + (remedy if gpu.total_gib >= needed else "Use a smaller model or a larger card.")
    )
