"""The screenshots that were asked about last, kept as the language model left them."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Sequence

from PIL.Image import Image

from pointwright.vlm.rows import Prefix

_DEFAULT_COUNT = 32
_DEFAULT_BYTES = 2 * 2**30  # A 4K screenshot takes 1.2 GB in Qwen3-VL-4B, and 8 MB in SmolVLM.


class RecentPrefixes:
    def __init__(self, count: int | None = None) -> None:
        self._count = count
        self._kept: OrderedDict[bytes, Prefix] = OrderedDict()

    def get(self, head: str, images: Sequence[Image], make: Callable[[], Prefix]) -> Prefix:
        digest = hashlib.sha256(repr((head, [(image.mode, image.size) for image in images])).encode())
        for image in images:
            digest.update(image.tobytes())
        key = digest.digest()
        prefix = self._kept[key] = self._kept.pop(key) if key in self._kept else make()
        while self._is_over():
            self._kept.popitem(last=False)
        return prefix

    def clear(self) -> None:
        self._kept.clear()

    def _is_over(self) -> bool:
        if self._count is not None:
            return len(self._kept) > self._count
        held = sum(tensor.nbytes for prefix in self._kept.values() for layer in prefix.past for tensor in layer)
        return len(self._kept) > _DEFAULT_COUNT or held > _DEFAULT_BYTES
