"""The base model with a LoRA adapter on it."""

import logging
import sys
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor
from transformers import BitsAndBytesConfig

from pointwright.models import Model
from pointwright.train.settings import TrainSettings
from pointwright.vlm.device import fastest_dtype
from pointwright.vlm.network import Network

_LANGUAGE_MODELS = {"text_model", "language_model"}
_KEPT_IN_16_BITS = ["model.visual", "model.vision_model", "model.connector", "lm_head"]


def load_base(base: Model, settings: TrainSettings, device: torch.device) -> Network:
    _import_bitsandbytes_offline()
    if not settings.four_bit:
        return Network.load(base, device=device)
    four_bit = BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=True,
        bnb_4bit_compute_dtype=fastest_dtype(device),
        llm_int8_skip_modules=_KEPT_IN_16_BITS,
    )
    return Network.load(base, device=device, quantization_config=four_bit, device_map={"": device})


def adapted_layers(module: torch.nn.Module, settings: TrainSettings) -> dict[str, torch.nn.Linear]:
    """Every linear layer of the language model and, if the recipe says so, of the tower and its connector."""
    return {
        name: layer
        for name, layer in module.named_modules()
        if isinstance(layer, torch.nn.Linear) and name != "lm_head" and (settings.tower or is_language(name))
    }


def is_language(name: str) -> bool:
    return not _LANGUAGE_MODELS.isdisjoint(name.split("."))


class Adapter:
    """Changes `network` in place."""

    def __init__(self, network: Network, settings: TrainSettings) -> None:
        _import_bitsandbytes_offline()
        torch.manual_seed(settings.seed)
        if settings.gradient_checkpointing:
            network.module.activation_checkpointing_enable({"use_reentrant": False})
        layers = list(adapted_layers(network.module, settings))
        config = LoraConfig(r=settings.lora_rank, lora_alpha=settings.lora_alpha, target_modules=layers)
        self.peft: Any = get_peft_model(network.module, config).train()
        self.weights: dict[str, Tensor] = {
            name: weight for name, weight in self.peft.named_parameters() if weight.requires_grad
        }
        network.tower.trained = settings.tower
        for name in layers:
            layer = network.module.get_submodule(name)
            layer.forward = partial(_lora_forward, layer)

    def snapshot(self) -> dict[str, Tensor]:
        return {name: weight.detach().to("cpu", copy=True) for name, weight in self.weights.items()}

    @torch.no_grad()
    def restore(self, snapshot: Mapping[str, Tensor]) -> None:
        for name, weight in self.weights.items():
            weight.copy_(snapshot[name])


def _lora_forward(layer: Any, inputs: Tensor) -> Tensor:
    """peft's own casts each input up to the adapter's fp32, then scales and adds in further passes over the output."""
    down, up = (part["default"].weight.to(inputs.dtype) for part in (layer.lora_A, layer.lora_B))
    rows_ND = inputs.flatten(0, -2)
    low_NR = rows_ND @ down.T * layer.scaling["default"]
    output_NE = layer.base_layer(rows_ND)
    add = output_NE.addmm_ if type(layer.base_layer) is torch.nn.Linear else output_NE.addmm  # 4 bits give a view.
    summed_NE: Tensor = add(low_NR, up.T)
    return summed_NE.view(*inputs.shape[:-1], -1)


def _import_bitsandbytes_offline() -> None:
    """peft imports it if it is there, and on some CPUs that import asks the hub for a kernel."""
    if "bitsandbytes" in sys.modules or not find_spec("bitsandbytes"):
        return
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    kernels = sys.modules.get("kernels")
    sys.modules["kernels"] = None  # type: ignore[assignment]
    try:
        import_module("bitsandbytes")
    finally:
        del sys.modules["kernels"]
        if kernels:
            sys.modules["kernels"] = kernels
