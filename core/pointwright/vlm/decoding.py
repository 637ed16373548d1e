"""Replies to all branches of several prefixes at once, optionally held to a grammar.

Samples of one question run as one for as long as they agree, and fork where they differ.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from random import Random
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from transformers import DynamicCache

from pointwright.chat import Hear, Reply, Sampling, Token
from pointwright.vlm.flash import Trail
from pointwright.vlm.grammar import Grammars, next_tokens, unpack
from pointwright.vlm.network import Network
from pointwright.vlm.rows import Prefix, Row


class Questions(NamedTuple):
    prefix: Prefix
    branches: Sequence[list[int]]
    seed: object = None  # The dice of a question follow from it, whatever else is decoded alongside.


class Choice(NamedTuple):
    """A token of a reply that the model picked, where the grammar had left it open."""

    place: int
    allowed: bytes


@dataclass(frozen=True)
class Draft:
    """A reply, for `count` samples of one question."""

    question: int
    count: int
    dice: Random
    matcher: Any
    unfed: tuple[int, ...]
    trail: Trail = ()
    ids: tuple[int, ...] = ()
    logprobs: tuple[float, ...] = ()
    choices: tuple[Choice, ...] = ()
    is_over: bool = False

    def then(self, tokens: Sequence[int], logprob: float = 0, **changes: Any) -> Self:
        logprobs = self.logprobs + (logprob,) * len(tokens)
        return replace(self, ids=(*self.ids, *tokens), unfed=(*self.unfed, *tokens), logprobs=logprobs, **changes)


class Decoder:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._text, self._end = network.tokenizer.text, network.tokenizer.end_of_turn
        self._grammars = Grammars(self._text, network.module.config.get_text_config().vocab_size, self._end)

    def replies(
        self, prefix: Prefix, branches: Sequence[list[int]], sampling: Sampling, hear: Hear | None = None
    ) -> list[Reply]:
        """`hear` gets the first branch's reply as it grows."""
        (drafts,) = self.samples([Questions(prefix, branches, sampling.seed)], sampling, 1, hear)
        return [
            Reply(
                text=self.text(draft),
                tokens=_tokens(self._text, draft),
                prompt_tokens=len(prefix.ids_P) + len(branch),
                cut_off=draft.ids[-1] != self._end,
            )
            for draft, branch in zip(drafts, branches, strict=True)
        ]

    def text(self, draft: Draft) -> str:
        return _spelled(self._text, draft)

    @torch.inference_mode()
    def samples(
        self, asked: Sequence[Questions], sampling: Sampling, count: int, hear: Hear | None = None
    ) -> list[list[Draft]]:
        """For each prefix, the distinct replies among `count` to each question, in the order of the questions."""
        network, teller = self._network, hear and _Teller(self._text, hear)
        rows = [Row(each.prefix, network.device, DynamicCache(each.prefix.past or None)) for each in asked]
        by_row = [list(self._begin(each, sampling, count)) for each in asked]
        first = True
        while True:
            if teller and (not first or by_row[0][0].is_over):  # A failing first pass must precede any piece.
                teller.tell(by_row[0][0])
            speaking, stretches = [], []
            for row, drafts in zip(rows, by_row, strict=True):
                fed = [replace(d, trail=row.grow(d.unfed, d.trail), unfed=()) for d in drafts if not d.is_over]
                stretches += [row.take(draft.trail[-1] for draft in fed)] if fed else []
                speaking += fed
            if not speaking:
                return by_row
            # Whole prefixes go one at a time, so that memory for one is enough.
            hidden_BD = torch.cat([network.run([each]) for each in stretches]) if first else network.run(stretches)
            forks, first = self._advance(speaking, hidden_BD, sampling), False
            by_row = [list(chain(*([d] if d.is_over else next(forks) for d in drafts))) for drafts in by_row]

    def _begin(self, asked: Questions, sampling: Sampling, count: int) -> Iterator[Draft]:
        matchers = self._grammars.matchers(sampling, len(asked.branches)) or [None] * len(asked.branches)
        seed = None if asked.seed is None else str(asked.seed)
        for question, (branch, matcher) in enumerate(zip(asked.branches, matchers, strict=True)):
            dice = Random(seed and f"{seed}/{question}")
            yield self._skip_ahead(Draft(question, count, dice, matcher, tuple(branch)), sampling.max_tokens)

    def _advance(self, drafts: Sequence[Draft], hidden_BD: Tensor, sampling: Sampling) -> Iterator[list[Draft]]:
        """What becomes of each draft after one more token."""
        masks = [next_tokens(draft.matcher) for draft in drafts if draft.matcher]
        tokens_U, logits_BU = allowed_logits(self._network, hidden_BD, masks)
        # Among the tokens that the grammar allows, as in vLLM, so that one calibration holds for both engines.
        logprobs_BU = logits_BU.log_softmax(1)
        picks_BG = _choose(logprobs_BU, sampling, drafts)
        picked = zip(tokens_U[picks_BG].tolist(), logprobs_BU.gather(1, picks_BG).tolist(), strict=True)
        for index, (draft, (tokens, logprobs)) in enumerate(zip(drafts, picked, strict=True)):
            choices = (*draft.choices, Choice(len(draft.ids), masks[index])) if masks else ()
            counts, forks = Counter(tokens[: draft.count]), []
            for token, count in counts.items():
                matcher = draft.matcher.deep_copy() if draft.matcher and len(counts) > 1 else draft.matcher
                is_over = token == self._end or len(draft.ids) + 1 >= sampling.max_tokens
                if matcher and not is_over:
                    matcher.consume_token(token)
                changes = {"count": count, "matcher": matcher, "choices": choices, "is_over": is_over}
                fork = draft.then([token], logprobs[tokens.index(token)], **changes)
                forks.append(self._skip_ahead(fork, sampling.max_tokens))
            yield forks

    def _skip_ahead(self, draft: Draft, room: int) -> Draft:
        """Tokens that the grammar leaves no choice about need no pass of their own."""
        matcher = draft.matcher
        if draft.is_over or not matcher:
            return draft
        if forced := matcher.compute_ff_tokens()[: room - len(draft.ids) - 1]:
            matcher.consume_tokens(forced)
            draft = draft.then(forced)
        is_whole = matcher.is_stopped() and matcher.is_accepting() and not matcher.is_error()
        return draft.then([self._end], is_over=True) if is_whole else draft


def allowed_logits(network: Network, hidden_ND: Tensor, masks: Sequence[bytes]) -> tuple[Tensor, Tensor]:
    """The U tokens that any mask allows, in order, and each row's logits for them. No masks allow all."""
    if not masks:
        logits_NV = network.logits(hidden_ND)
        return torch.arange(logits_NV.shape[1], device=network.device), logits_NV
    tokens_U, allowed_NU = (torch.from_numpy(each).to(network.device) for each in unpack(masks))
    return tokens_U, network.logits(hidden_ND, tokens_U).masked_fill(~allowed_NU, -torch.inf)


class _Teller:
    """Passes on what is new in a reply, and holds back a character whose bytes are not all there."""

    def __init__(self, text: Any, hear: Hear) -> None:
        self._text, self._hear = text, hear
        self._letters = self._tokens = 0

    def tell(self, draft: Draft) -> None:
        text = _spelled(self._text, draft)
        if len(draft.ids) > self._tokens and (draft.is_over or not text.endswith("\N{REPLACEMENT CHARACTER}")):
            self._hear(text[self._letters :], _tokens(self._text, draft, self._tokens))
            self._letters, self._tokens = len(text), len(draft.ids)


def _tokens(text: Any, draft: Draft, start: int = 0) -> list[Token]:
    pairs = zip(draft.ids[start:], draft.logprobs[start:], strict=True)
    return [Token(text.decode([token]), logprob) for token, logprob in pairs]


def _spelled(text: Any, draft: Draft) -> str:
    spelled: str = text.decode(list(draft.ids), skip_special_tokens=True)
    return spelled


def _choose(logprobs_BU: Tensor, sampling: Sampling, drafts: Sequence[Draft]) -> Tensor:
    """A column for each sample of each draft. Those with fewer samples are padded."""
    most = max(draft.count for draft in drafts)
    if not sampling.temperature:
        return logprobs_BU.argmax(1, keepdim=True).expand(-1, most)
    # In double and from the top, so that the smallest temperature still leaves a finite number.
    chances_BU = ((logprobs_BU - logprobs_BU.amax(1, keepdim=True)).double() / sampling.temperature).softmax(1)
    if sampling.top_p < 1:
        sorted_BU, order_BU = chances_BU.sort(dim=1, descending=True, stable=True)
        chances_BU = chances_BU.scatter(1, order_BU, sorted_BU * (sorted_BU.cumsum(1) - sorted_BU <= sampling.top_p))
    throws = [[draft.dice.random() if index < draft.count else 0 for index in range(most)] for draft in drafts]
    bounds_BU = chances_BU.cumsum(1)
    return torch.searchsorted(bounds_BU, bounds_BU.new_tensor(throws) * bounds_BU[:, -1:], right=True)
