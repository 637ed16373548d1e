"""Replies to all branches of a prefix at once, optionally held to a grammar."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from pointwright.chat import Hear, Reply, Sampling, Token
from pointwright.vlm.grammar import Grammars, check_matcher
from pointwright.vlm.network import Network, Prefix, Row


@dataclass
class _Draft:
    matcher: Any
    unfed: list[int]
    ids: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)

    def skip_ahead(self, room: int) -> None:
        """Tokens that the grammar leaves no choice about need no pass of their own."""
        forced = self.matcher.compute_ff_tokens()[: max(0, room - len(self.ids) - 1)] if self.matcher else []
        if forced:
            self.matcher.consume_tokens(forced)
            self.ids += forced
            self.logprobs += [0.0] * len(forced)
            self.unfed = self.unfed + forced


class Decoder:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._text, self._end = network.tokenizer.text, network.tokenizer.end_of_turn
        self._grammars = Grammars(self._text, network.module.config.get_text_config().vocab_size, self._end)

    @torch.inference_mode()
    def replies(
        self, prefix: Prefix, branches: Sequence[list[int]], sampling: Sampling, hear: Hear | None = None
    ) -> list[Reply]:
        """`hear` gets the first branch's reply as it grows."""
        network, row = self._network, Row(self._network, prefix)
        matchers = self._grammars.matchers(sampling, len(branches)) or [None] * len(branches)
        drafts = list(map(_Draft, matchers, branches))
        speaking, teller = dict(enumerate(drafts)), hear and _Teller(self._text, hear)
        dice = None if sampling.seed is None else torch.Generator(network.device).manual_seed(sampling.seed % 2**64)
        while speaking:
            for draft in speaking.values():
                draft.skip_ahead(sampling.max_tokens)
            hidden = row.extend({branch: draft.unfed for branch, draft in speaking.items()}).values()
            logits_BV = network.logits(torch.stack([states[-1] for states in hidden]))
            # Among the tokens that the grammar allows, as in vLLM, so that one calibration holds for both engines.
            logprobs_BV = _allowed(logits_BV, [draft.matcher for draft in speaking.values()]).log_softmax(1)
            tokens_B1 = _choose(logprobs_BV, sampling, dice)
            chosen = zip(tokens_B1[:, 0].tolist(), logprobs_BV.gather(1, tokens_B1)[:, 0].tolist(), strict=True)
            for (branch, draft), (token, logprob) in zip(list(speaking.items()), chosen, strict=True):
                draft.ids.append(token)
                draft.logprobs.append(logprob)
                draft.unfed = [token]
                if token == self._end or len(draft.ids) >= sampling.max_tokens:
                    del speaking[branch]
                elif draft.matcher:
                    draft.matcher.consume_token(token)
            if teller:
                teller.tell(drafts[0], whole=0 not in speaking)
        return [
            Reply(
                text=self._text.decode(draft.ids, skip_special_tokens=True),
                tokens=_tokens(self._text, draft),
                prompt_tokens=len(prefix.ids_P) + len(branch),
                cut_off=draft.ids[-1] != self._end,
            )
            for draft, branch in zip(drafts, branches, strict=True)
        ]


class _Teller:
    """Passes on what is new in a reply, and holds back a character whose bytes are not all there."""

    def __init__(self, text: Any, hear: Hear) -> None:
        self._text, self._hear = text, hear
        self._letters = self._tokens = 0

    def tell(self, draft: _Draft, *, whole: bool) -> None:
        text = self._text.decode(draft.ids, skip_special_tokens=True)
        if whole or not text.endswith("\N{REPLACEMENT CHARACTER}"):
            self._hear(text[self._letters :], _tokens(self._text, draft, self._tokens))
            self._letters, self._tokens = len(text), len(draft.ids)


def _tokens(text: Any, draft: _Draft, start: int = 0) -> list[Token]:
    pairs = zip(draft.ids[start:], draft.logprobs[start:], strict=True)
    return [Token(text.decode([token]), logprob) for token, logprob in pairs]


def _allowed(logits_BV: Tensor, matchers: Sequence[Any]) -> Tensor:
    if matchers[0] is None:
        return logits_BV
    masks = bytearray().join(matcher.compute_logit_bias() for matcher in matchers)
    for matcher in matchers:
        check_matcher(matcher)
    allowed_BV = torch.frombuffer(masks, dtype=torch.uint8).view(len(matchers), -1).to(logits_BV.device)
    return logits_BV.masked_fill(allowed_BV == 0, -torch.inf)


def _choose(logprobs_BV: Tensor, sampling: Sampling, dice: torch.Generator | None) -> Tensor:
    if not sampling.temperature:
        return logprobs_BV.argmax(1, keepdim=True)
    # In double and from the top, so that the smallest temperature still leaves a finite number.
    chances_BV = ((logprobs_BV - logprobs_BV.amax(1, keepdim=True)).double() / sampling.temperature).softmax(1)
    if sampling.top_p < 1:
        sorted_BV, order_BV = chances_BV.sort(dim=1, descending=True, stable=True)
        chances_BV = chances_BV.scatter(1, order_BV, sorted_BV * (sorted_BV.cumsum(1) - sorted_BV <= sampling.top_p))
    return torch.multinomial(chances_BV, 1, generator=dice)
