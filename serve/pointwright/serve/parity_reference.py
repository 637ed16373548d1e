"""The transformers half of the parity check: its own replies, and what it makes of the served ones."""

import gc
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Self

import torch

from pointwright.chat import Reply
from pointwright.hardware import find_gpu
from pointwright.models import Model
from pointwright.progress import progress, say
from pointwright.serve.parity_probes import Probe
from pointwright.serve.vllm_memory import least_gib
from pointwright.vlm.decoding import Decoder
from pointwright.vlm.device import pick_device
from pointwright.vlm.network import Network, Tree
from pointwright.vlm.rows import Prefix

_LONGEST_PROMPT_ON_A_CPU = 2500  # Longer ones take minutes with a large model, so their tokens are only counted.
_LONGEST_TOKEN = 12


@dataclass(frozen=True)
class Opinion:
    """On one question. Only the count is there if the model was not run."""

    prompt_tokens: int
    text: str | None = None
    logprobs: Sequence[float] = ()  # Of the tokens of the served free reply.
    regret: float = 0  # Where the replies part, by how much it prefers its own token, in log-probability.


def consult(model: Model, probes: Sequence[Probe], title: str) -> list[Opinion]:
    """One for each question of each probe. The GPU's memory is given back."""
    reference, opinions = _Reference.load(model), []
    with progress(title, len(probes)) as advance:
        for probe in probes:
            opinions += reference.opinions(probe)
            advance()
    del reference
    gc.collect()
    torch.cuda.empty_cache()
    return opinions


class _Reference:
    def __init__(self, network: Network) -> None:
        self._network, self._decoder = network, Decoder(network)
        self._tokenizer = network.tokenizer

    @classmethod
    def load(cls, model: Model) -> Self:
        gpu = find_gpu()
        if gpu and gpu.free_gib < least_gib(model) + 1:
            say(f"The {gpu.name} has only {gpu.free_gib:.1f} GiB free, so transformers runs on the CPU.")
            return cls(Network.load(model, device=torch.device("cpu")))
        return cls(Network.load(model, device=pick_device()))

    @torch.inference_mode()
    def opinions(self, probe: Probe) -> list[Opinion]:
        network, dialect = self._network, self._tokenizer.dialect
        prompts = self._tokenizer.prompts(probe.chats)
        counts = [len(prompts.prefix) + len(branch) for branch in prompts.branches]
        too_slow = network.device.type == "cpu" and len(prompts.prefix) > _LONGEST_PROMPT_ON_A_CPU
        if too_slow and all(reply.prompt_tokens for reply in probe.replies):
            return list(map(Opinion, counts))
        prefix = network.encode(prompts)
        # A server that ignores the grammar is compared with transformers without it.
        held = all(re.fullmatch(dialect.answer_pattern, reply.text) for reply in probe.replies)
        sampling = dialect.sampling if held else replace(dialect.sampling, regex=None)
        own = self._decoder.replies(prefix, prompts.branches, sampling)
        asked = [
            [self._ids([token.text for token in free.tokens]), *self._forks(ours, served)]
            for ours, served, free in zip(own, probe.replies, probe.free_replies, strict=True)
        ]
        return [
            Opinion(count, ours.text, of_served, forks[0][-1] - max(fork[-1] for fork in forks[1:]) if forks else 0)
            for count, ours, (of_served, *forks) in zip(
                counts, own, self._score(prefix, prompts.branches, asked), strict=True
            )
        ]

    def _score(
        self, prefix: Prefix, branches: Sequence[list[int]], asked: Sequence[Sequence[list[int]]]
    ) -> list[list[list[float]]]:
        """The log-probabilities of several replies to each branch, from one pass."""
        pairs = [(branch, ids) for branch, replies in zip(branches, asked, strict=True) for ids in replies if ids]
        tree = Tree(prefix, [branch for branch, _ in pairs], [ids for _, ids in pairs])
        scored = iter(self._network.reply_logprobs([tree]) if pairs else ())
        return [[next(scored).tolist() if ids else [] for ids in replies] for replies in asked]

    def _forks(self, ours: Reply, served: Reply) -> list[list[int]]:
        """Our tokens up to the first that the served text lacks, then the same with each that it may have there."""
        pieces = [token.text for token in ours.tokens]
        common = os.path.commonprefix([ours.text, served.text])  # noqa: RUF071  These are texts, not paths.
        agreed = sum(common.startswith("".join(pieces[: count + 1])) for count in range(len(pieces)))
        ids, rest = self._ids(pieces[: agreed + 1]), served.text[len("".join(pieces[:agreed])) :]
        if ours.text.strip() == served.text.strip() or len(ids) <= agreed:
            return []
        starts = {rest[: length + 1] for length in range(_LONGEST_TOKEN)}
        others = [token for start in starts for token in self._ids([start])] if rest else [self._tokenizer.end_of_turn]
        return [ids, *([*ids[:-1], token] for token in others)] if others else []

    def _ids(self, pieces: Sequence[str]) -> list[int]:
        """Up to the first piece that does not name one token, such as half a character."""
        whole = takewhile(lambda piece: "\N{REPLACEMENT CHARACTER}" not in piece, pieces)
        encoded = (self._tokenizer.text.encode(piece, add_special_tokens=False) for piece in whole)
        return [ids[0] for ids in takewhile(lambda ids: len(ids) == 1, encoded)]
