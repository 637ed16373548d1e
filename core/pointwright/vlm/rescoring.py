"""The log-probabilities of sampled replies, with gradients, under the distribution that they were drawn from."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import torch
from torch import Tensor

from pointwright.vlm.decoding import Draft, allowed_logits
from pointwright.vlm.flash import Trail
from pointwright.vlm.network import Network
from pointwright.vlm.rows import Prefix, Row


class Sampled(NamedTuple):
    prefix: Prefix
    branches: Sequence[list[int]]
    drafts: Sequence[Draft]  # Held to a grammar, and in the decoder's order, where those that share most are adjacent.


def sample_logprobs(network: Network, screens: Sequence[Sampled], temperature: float) -> Tensor:
    """One for each draft. A question, and the start that two replies share, run once."""
    stretches, masks, picks = [], list[bytes](), list[tuple[int, int, int]]()
    drafts = 0
    for prefix, branches, own in screens:
        row, forks = Row(prefix, network.device), dict[int, int]()
        before: tuple[int, ...] = ()
        trail: Trail = ()
        for draft in own:
            # What follows the last choice was forced, and predicts nothing.
            tokens = (*branches[draft.question], *draft.ids[: draft.choices[-1].place])
            shared = _agreeing(before, (draft.question, *tokens))
            trail, before = row.grow(tokens[shared:], trail[:shared]), (draft.question, *tokens)
            for place, allowed in draft.choices:
                deciding = trail[len(branches[draft.question]) + place - 1]
                if deciding not in forks:
                    forks[deciding] = len(masks)
                    masks.append(allowed)
                picks.append((drafts, forks[deciding], draft.ids[place]))
            drafts += 1
        network.round_up(row)
        stretches.append(row.take(forks))
    draft_C, fork_C, token_C = torch.tensor(list(zip(*picks, strict=True)), device=network.device)
    tokens_U, logits_FU = allowed_logits(network, network.run(stretches), masks)
    logprobs_C = (logits_FU / temperature).log_softmax(1)[fork_C, torch.searchsorted(tokens_U, token_C)]
    return logprobs_C.new_zeros(drafts).index_add(0, draft_C, logprobs_C)


def _agreeing(first: Sequence[int], second: Sequence[int]) -> int:
    """How many tokens two replies share. Each starts with the number of its question."""
    return max(0, sum(takewhile(bool, map(int.__eq__, first, second))) - 1)
