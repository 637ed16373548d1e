"""The shared-prefix forward pass: a screenshot is encoded once, however many questions it gets."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import Any, NamedTuple, Self

import torch
import transformers
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from transformers import AttentionInterface, AutoModelForImageTextToText, DynamicCache
from transformers.models.qwen3_vl.modeling_qwen3_vl import BaseModelOutputWithDeepstackFeatures

from pointwright.models import Model
from pointwright.vlm import cpu
from pointwright.vlm.attention import Sight, shared_prefix_attention
from pointwright.vlm.device import cpu_has_bf16, fastest_dtype, pick_device
from pointwright.vlm.rows import Prefix, Row, Stretch, end_to_end
from pointwright.vlm.tokens import Prompts, Tokenizer
from pointwright.vlm.tower import Tower

_LOGITS_AT_ONCE = 2**26  # 256 MB in fp32.
_FEW_TOKENS = 1024


class Tree(NamedTuple):
    """A prefix, its branches, and a reply to each."""

    prefix: Prefix
    branches: Sequence[list[int]]
    replies: Sequence[list[int]]
    middles: Sequence[Prefix] = ()  # For branches with images of their own: what leads from the prefix to each.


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
            if module.dtype == torch.bfloat16 and cpu_has_bf16():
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
        sight = Sight(len(prefix.ids_P) - 1, len(new.ids_P) - 1, [(0,)], [1], self.device, cache)
        self.run([Stretch(new.ids_P, new.positions_AP, new.features_LND, sight)])
        return replace(prefix, features_LND=None, past=tuple((layer.keys, layer.values) for layer in cache.layers))

    def run(self, stretches: Sequence[Stretch]) -> Tensor:
        """One pass over stretches laid end to end. Returns the hidden states that they want, in order."""
        images = [each.features_LND.to(self.device) for each in stretches if each.features_LND is not None]
        levels = list(zip(*images, strict=True))
        features = levels and BaseModelOutputWithDeepstackFeatures(
            pooler_output=levels[0], deepstack_features=levels[1:]
        )
        starts = accumulate((len(each.ids_T) for each in stretches), initial=0)
        wanted = [start + place for start, each in zip(starts, stretches, strict=False) for place in each.wanted]
        wanted_N = torch.tensor(wanted, dtype=torch.long, device=self.device)
        hidden_1TD: Tensor = self.module.model(
            input_ids=torch.cat([each.ids_T for each in stretches]).to(self.device)[None],
            position_ids=end_to_end([each.positions_AT for each in stretches]).to(self.device)[:, None].squeeze(0),
            mm_encoder_outputs={"image": features} if levels else None,
            use_cache=False,
            sights=[each.sight for each in stretches],
        ).last_hidden_state
        return hidden_1TD[0].index_select(0, wanted_N)

    def logits(self, hidden_ND: Tensor, tokens_U: Tensor | None = None) -> Tensor:
        """Of all tokens, or of some. A click's grammar allows a few dozen, and only their weights are then read."""
        head = self.module.lm_head
        if tokens_U is not None and len(tokens_U) <= _FEW_TOKENS:
            return torch.nn.functional.linear(hidden_ND.float(), head.weight[tokens_U].float())
        logits_NV: Tensor = head(hidden_ND).float()
        return logits_NV if tokens_U is None else logits_NV[:, tokens_U]

    def reply_logprobs(self, trees: Sequence[Tree]) -> list[Tensor]:
        """For each branch of each tree, the log-probability of every token of its reply. Prompts get no logits."""
        replies = [reply for tree in trees for reply in tree.replies]
        labels_N = torch.tensor([token for reply in replies for token in reply], device=self.device)
        predicting_ND = self.run([self._lay_with_replies(tree) for tree in trees])
        at_once = _LOGITS_AT_ONCE // self.module.config.get_text_config().vocab_size
        *early, last = zip(predicting_ND.split(at_once), labels_N.split(at_once), strict=True)
        # The backward pass makes earlier chunks again, so one chunk's logits are held at a time.
        chunks = [checkpoint(self._logprobs, *chunk, use_reentrant=False) for chunk in early]
        return list(torch.cat([*chunks, self._logprobs(*last)]).split([len(reply) for reply in replies]))

    def round_up(self, row: Row) -> None:
        """On a CPU, adds a branch that nothing sees or reads."""
        if self._rounds_lengths:
            row.grow([self.tokenizer.end_of_turn] * cpu.filler(row.tokens))

    def _lay_with_replies(self, tree: Tree) -> Stretch:
        # A reply's last token predicts nothing, so it is not fed.
        fed = [branch + reply[:-1] for branch, reply in zip(tree.branches, tree.replies, strict=True)]
        wholes = [middle.then(tokens) for middle, tokens in zip(tree.middles, fed, strict=False)]
        row = Row(tree.prefix, self.device)
        trails = [row.grow(tokens) for tokens in [whole.ids_P.tolist() for whole in wholes] or fed]
        self.round_up(row)
        ends = (trail[-len(reply) :] for trail, reply in zip(trails, tree.replies, strict=True))
        stretch = row.take(chain.from_iterable(ends))
        if not wholes:
            return stretch
        positions_AT = end_to_end([each.positions_AP for each in (tree.prefix, *wholes)])
        features = [each.features_LND.to(self.device) for each in wholes if each.features_LND is not None]
        return stretch._replace(
            positions_AT=end_to_end([positions_AT, stretch.positions_AT[:, positions_AT.shape[1] :]]),
            features_LND=torch.cat(features, dim=1) if features else None,
        )

    def _logprobs(self, hidden_ND: Tensor, labels_N: Tensor) -> Tensor:
        return -torch.nn.functional.cross_entropy(self.logits(hidden_ND), labels_N, reduction="none")
