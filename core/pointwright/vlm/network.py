"""The shared-prefix forward pass: a screenshot is encoded once, however many questions it gets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import torch
import transformers
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from transformers import AttentionInterface, AutoModelForImageTextToText, DynamicCache
from transformers.models.qwen3_vl.modeling_qwen3_vl import BaseModelOutputWithDeepstackFeatures

from pointwright.models import Model
from pointwright.vlm import cpu
from pointwright.vlm.attention import PREFIX, Sight, shared_prefix_attention
from pointwright.vlm.device import fastest_dtype, pick_device
from pointwright.vlm.tokens import Prompts, Tokenizer
from pointwright.vlm.tower import Tower

_LOGITS_AT_ONCE = 2**26  # 256 MB in fp32.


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


class Tree(NamedTuple):
    """A prefix, its branches, and a reply to each."""

    prefix: Prefix
    branches: Sequence[list[int]]
    replies: Sequence[list[int]]
    middles: Sequence[Prefix] = ()  # For branches with images of their own: what leads from the prefix to each.


class Stretch(NamedTuple):
    """One prefix's part of a forward pass."""

    ids_T: Tensor
    positions_AT: Tensor
    features_LND: Tensor | None
    sight: Sight


class Network:
    def __init__(self, module: Any, tokenizer: Tokenizer) -> None:
        self.module = module
        self.tokenizer = tokenizer
        self.device: torch.device = module.device
        self.tower = Tower(module.model, independent_tiles=tokenizer.dialect.independent_tiles)
        AttentionInterface.register("shared_prefix", shared_prefix_attention)
        AttentionInterface.register("tower", cpu.tower_attention)
        module.set_attn_implementation({"text_config": "shared_prefix", "vision_config": "tower"})
        self._rounds_lengths = self.device.type == "cpu" and module.dtype == torch.bfloat16
        if self.device.type == "cpu":
            cpu.keep_freed_memory()
            cpu.lighten_frozen_norms(module)
            if module.dtype == torch.bfloat16 == fastest_dtype(self.device):
                cpu.fuse_tower_gelu(module)

    @classmethod
    def load(
        cls, model: Model, dtype: torch.dtype | None = None, device: torch.device | None = None, **options: Any
    ) -> Self:
        """`options` go to transformers' `from_pretrained`."""
        transformers.logging.disable_progress_bar()
        device = device or pick_device()
        # By default transformers would fetch code from the hub for a GPU's norms and activations, and run it.
        module = AutoModelForImageTextToText.from_pretrained(
            model.folder, dtype=dtype or fastest_dtype(device), use_kernels=False, **options
        )
        return cls(module if "device_map" in options else module.to(device), Tokenizer(model.folder, model.dialect))

    def encode(self, prompts: Prompts) -> Prefix:
        body, ids_P = self.module.model, torch.tensor(prompts.prefix, dtype=torch.long)
        positions_AP = torch.arange(len(ids_P))[None]
        if "image_grid_thw" in prompts.pixels:
            is_image_1P = (ids_P == self.module.config.image_token_id).int()[None]
            positions_AP = body.get_rope_index(ids_P[None], is_image_1P, prompts.pixels["image_grid_thw"])[0][:, 0]
        return Prefix(ids_P, positions_AP, self.tower.features(prompts.pixels) if prompts.pixels else None)

    def prefill(self, prefix: Prefix) -> Prefix:
        """The same prefix after the language model too, so that a later row starts where it ends."""
        cache, (_, new) = DynamicCache(prefix.past or None), prefix.cut(prefix.past_tokens)
        # A pass needs a branch: the last token.
        sight = Sight((PREFIX,) * len(prefix.ids_P), len(new.ids_P) - 1, (1,), self.device)
        self.run([Stretch(new.ids_P, new.positions_AP, new.features_LND, sight)], cache)
        return replace(prefix, features_LND=None, past=tuple((layer.keys, layer.values) for layer in cache.layers))

    def run(self, stretches: Sequence[Stretch], cache: Any = None) -> list[Sequence[Tensor]]:
        """One pass over stretches laid end to end. Returns the hidden states of each one's branches."""
        images = [each.features_LND.to(self.device) for each in stretches if each.features_LND is not None]
        levels = list(zip(*images, strict=True))
        features = levels and BaseModelOutputWithDeepstackFeatures(
            pooler_output=levels[0], deepstack_features=levels[1:]
        )
        hidden_1TD = self.module.model(
            input_ids=torch.cat([each.ids_T for each in stretches]).to(self.device)[None],
            position_ids=_end_to_end([each.positions_AT for each in stretches]).to(self.device)[:, None].squeeze(0),
            mm_encoder_outputs={"image": features} if levels else None,
            cache=cache,
            use_cache=cache is not None,
            sights=[each.sight for each in stretches],
        ).last_hidden_state
        parts = [[each.sight.prefix_queries, *each.sight.branch_queries] for each in stretches]
        by_stretch = hidden_1TD[0].split([sum(lengths) for lengths in parts])
        return [own.split(lengths)[1:] for own, lengths in zip(by_stretch, parts, strict=True)]

    def logits(self, hidden_ND: Tensor) -> Tensor:
        logits_NV: Tensor = self.module.lm_head(hidden_ND).float()
        return logits_NV

    def reply_logprobs(self, trees: Sequence[Tree]) -> list[Tensor]:
        """For each branch of each tree, the log-probability of every token of its reply. Prompts get no logits."""
        replies = [reply for tree in trees for reply in tree.replies]
        by_tree = self.run([self._lay_with_replies(tree) for tree in trees])
        hidden = [states for tree, own in zip(trees, by_tree, strict=True) for states in own[: len(tree.replies)]]
        predicting_ND = torch.cat([states[-len(reply) :] for states, reply in zip(hidden, replies, strict=True)])
        labels_N = torch.tensor([token for reply in replies for token in reply], device=self.device)
        at_once = _LOGITS_AT_ONCE // self.module.config.get_text_config().vocab_size
        *early, last = zip(predicting_ND.split(at_once), labels_N.split(at_once), strict=True)
        # The backward pass makes earlier chunks again, so one chunk's logits are held at a time.
        chunks = [checkpoint(self._logprobs, *chunk, use_reentrant=False) for chunk in early]
        return list(torch.cat([*chunks, self._logprobs(*last)]).split([len(reply) for reply in replies]))

    def _lay_with_replies(self, tree: Tree) -> Stretch:
        # A reply's last token predicts nothing, so it is not fed.
        fed = [branch + reply[:-1] for branch, reply in zip(tree.branches, tree.replies, strict=True)]
        wholes = [middle.then(tokens) for middle, tokens in zip(tree.middles, fed, strict=False)]
        fed = [whole.ids_P.tolist() for whole in wholes] or fed
        if self._rounds_lengths and (spare := cpu.filler(len(tree.prefix.ids_P) + sum(map(len, fed)))):
            fed.append([self.tokenizer.end_of_turn] * spare)  # A branch that nothing sees or reads.
        stretch = Row(self, tree.prefix).lay(dict(enumerate(fed)))
        if not wholes:
            return stretch
        positions_AT = _end_to_end([each.positions_AP for each in (tree.prefix, *wholes)])
        features = [each.features_LND.to(self.device) for each in wholes if each.features_LND is not None]
        return stretch._replace(
            positions_AT=_end_to_end([positions_AT, stretch.positions_AT[:, positions_AT.shape[1] :]]),
            features_LND=torch.cat(features, dim=1) if features else None,
        )

    def _logprobs(self, hidden_ND: Tensor, labels_N: Tensor) -> Tensor:
        return -torch.nn.functional.cross_entropy(self.logits(hidden_ND), labels_N, reduction="none")


def _end_to_end(positions: Sequence[Tensor]) -> Tensor:
    """Text without images has one axis of positions, which stands for all three of M-RoPE."""
    axes = max(map(len, positions))
    return torch.cat([each.expand(axes, -1) for each in positions], dim=1)


class Row:
    """A prefix and its branches, laid end to end. Each branch's positions restart after the prefix."""

    def __init__(self, network: Network, prefix: Prefix) -> None:
        self._network = network
        self._prefix = prefix
        self._cache: Any = None
        self._owners = [PREFIX] * len(prefix.ids_P)
        self._lengths: dict[int, int] = {}
        self._first_position = prefix.next_position

    def extend(self, tokens: Mapping[int, list[int]]) -> dict[int, Tensor]:
        """Append tokens to branches in one pass, and return their hidden states by branch."""
        if self._cache is None:
            self._cache = DynamicCache(self._prefix.past or None)
        return dict(zip(tokens, self._network.run([self.lay(tokens)], self._cache)[0], strict=True))

    def lay(self, tokens: Mapping[int, list[int]]) -> Stretch:
        """The stretch that appends tokens to branches. The first one starts with the prefix."""
        prefix, first = self._prefix, not self._lengths
        ids: list[int] = []
        positions: list[int] = []
        for branch, new in tokens.items():
            start = self._first_position + self._lengths.get(branch, 0)
            ids += new
            positions += range(start, start + len(new))
            self._owners += [branch] * len(new)
            self._lengths[branch] = self._lengths.get(branch, 0) + len(new)
        shown = slice(prefix.past_tokens if first else len(prefix.ids_P), None)
        return Stretch(
            torch.cat([prefix.ids_P[shown], torch.tensor(ids)]),
            torch.cat([prefix.positions_AP[:, shown], torch.tensor(positions).expand(len(prefix.positions_AP), -1)], 1),
            prefix.features_LND if first else None,
            Sight(
                tuple(self._owners), len(prefix.ids_P[shown]), tuple(map(len, tokens.values())), self._network.device
            ),
        )
