"""From pixels to the features that the language model reads."""

import hashlib
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor


class Tower:
    """Features are one tensor: L levels of N image tokens. Levels after the first are Qwen3-VL's deepstack."""

    def __init__(self, body: Any, *, independent_tiles: bool) -> None:
        self.trained = False  # Its features then carry gradients, and are out of date after every step.
        self.tiles_kept = 256
        self._body = body
        self._independent_tiles = independent_tiles
        self._recent: OrderedDict[bytes, Tensor] = OrderedDict()

    def features(self, pixels: Mapping[str, Tensor]) -> Tensor:
        with torch.set_grad_enabled(self.trained and torch.is_grad_enabled()):
            return self._by_tile(pixels["pixel_values"][0]) if self._independent_tiles else self._run(pixels)

    def _by_tile(self, tiles_TCHW: Tensor) -> Tensor:
        """Screens share blank areas and chrome, and an equal tile has equal features."""
        known = OrderedDict[bytes, Tensor]() if self.trained else self._recent
        features = []
        for tile_CHW in tiles_TCHW:
            key = hashlib.sha256(tile_CHW.contiguous().numpy().data).digest()
            if key not in known:
                known[key] = self._run({"pixel_values": tile_CHW[None, None]})
            known.move_to_end(key)
            features.append(known[key])
        while len(known) > self.tiles_kept:
            known.popitem(last=False)
        return torch.cat(features, dim=1)

    def _run(self, pixels: Mapping[str, Tensor]) -> Tensor:
        moved = {name: tensor.to(self._body.device) for name, tensor in pixels.items()}
        output = self._body.get_image_features(**moved, return_dict=True)
        levels = [output.pooler_output, *output.get("deepstack_features", [])]
        return torch.stack([torch.cat(list(images)) for images in levels])
