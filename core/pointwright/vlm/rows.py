"""How a prefix and its branches are laid out as one row of tokens."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from pointwright.vlm.attention import Sight
from pointwright.vlm.flash import Trail


@dataclass(frozen=True)
class Prefix:
    """A prefix after the vision tower. While the tower is frozen it can be kept and used again."""

    ids_P: Tensor
    positions_AP: Tensor  # One axis for plain RoPE, three for M-RoPE.
    features_LND: Tensor | None  # None without an image, or once the images are in `past`.
    past: tuple[tuple[Tensor, Tensor], ...] = ()  # Each layer's keys and values for its first tokens.

    @property
    def past_tokens(self) -> int:
        return self.past[0][0].shape[2] if self.past else 0

    @property
    def next_position(self) -> int:
        return int(self.positions_AP.max()) + 1 if len(self.ids_P) else 0

    def then(self, words: list[int]) -> Self:
        positions_AW = (self.next_position + torch.arange(len(words))).expand(len(self.positions_AP), -1)
        return replace(
            self,
            ids_P=torch.cat([self.ids_P, torch.tensor(words, dtype=torch.long)]),
            positions_AP=torch.cat([self.positions_AP, positions_AW], 1),
        )

    def cut(self, words: int) -> tuple["Prefix", "Prefix"]:
        """Its first tokens, which must come before any image, and the rest."""
        head = Prefix(self.ids_P[:words], self.positions_AP[:, :words], None)
        return head, Prefix(self.ids_P[words:], self.positions_AP[:, words:], self.features_LND)


class Stretch(NamedTuple):
    """One prefix's part of a forward pass."""

    ids_T: Tensor
    positions_AT: Tensor
    features_LND: Tensor | None
    sight: Sight
    wanted: Sequence[int] = ()  # The tokens whose hidden states are read.


class Row:
    """A branch starts after the prefix or after part of another branch, and its positions go on from there."""

    def __init__(self, prefix: Prefix, device: torch.device, cache: Any = None) -> None:
        """A row that takes several passes needs a `cache`, which starts with the prefix's past."""
        self._prefix, self._device, self._cache = prefix, device, cache
        self._first_position = prefix.next_position
        self._taken = 0
        self._ids: list[int] = []
        self._positions: list[int] = []
        self._trails: list[Trail] = []
        self._lengths: list[int] = []

    @property
    def tokens(self) -> int:
        return len(self._prefix.ids_P) + self._taken + len(self._ids)

    def grow(self, tokens: Sequence[int], stem: Trail = ()) -> Trail:
        start, position = self._taken + len(self._ids), self._first_position + len(stem)
        trail = (*stem, *range(start, start + len(tokens)))
        if tokens:
            self._ids += tokens
            self._positions += range(position, position + len(tokens))
            self._trails.append(trail)
            self._lengths.append(len(tokens))
        return trail

    def take(self, wanted: Iterable[int]) -> Stretch:
        """What has grown since the last call, the first time after the prefix. `wanted` are places on its trails."""
        prefix, first = self._prefix, not self._taken
        shown = slice(prefix.past_tokens if first else len(prefix.ids_P), None)
        opening = len(prefix.ids_P[shown])
        stretch = Stretch(
            torch.cat([prefix.ids_P[shown], torch.tensor(self._ids)]),
            end_to_end([prefix.positions_AP[:, shown], torch.tensor([self._positions])]),
            prefix.features_LND if first else None,
            Sight(len(prefix.ids_P), opening, self._trails, self._lengths, self._device, self._cache),
            [opening + place - self._taken for place in wanted],
        )
        self._taken += len(self._ids)
        self._ids, self._positions, self._trails, self._lengths = [], [], [], []
        return stretch


def end_to_end(positions: Sequence[Tensor]) -> Tensor:
    """Text without images has one axis of positions, which stands for all three of M-RoPE."""
    axes = max(map(len, positions))
    return torch.cat([each.expand(axes, -1) for each in positions], dim=1)
