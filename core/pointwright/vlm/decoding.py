"""Replies to all branches of a prefix at once, optionally held to a regular expression."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import llguidance
import torch
from torch import Tensor

from pointwright.chat import Reply, Sampling, Token
from pointwright.errors import PointwrightError
from pointwright.vlm.network import Network, Prefix, Row
from pointwright.vlm.vocabulary import grammar_vocabulary


class Decoder:
    def __init__(self, network: Network) -> None:
        self._network = network

    @torch.inference_mode()
    def replies(self, prefix: Prefix, branches: Sequence[list[int]], sampling: Sampling) -> list[Reply]:
        network, end = self._network, self._network.tokenizer.end_of_turn
        matchers = [self._matcher(sampling.regex) for _ in branches] if sampling.regex else None
        row = Row(network, prefix)
        chosen: list[list[tuple[int, float]]] = [[] for _ in branches]
        pending = dict(enumerate(branches))
        for _ in range(sampling.max_tokens):
            logits_BV = network.logits(torch.stack([states[-1] for states in row.extend(pending).values()])).cpu()
            speaking, pending = list(pending), {}
            for branch, logits_V in zip(speaking, logits_BV, strict=True):
                token = _choose(logits_V, sampling.temperature, matchers[branch] if matchers else None)
                chosen[branch].append((token, float(logits_V[token] - logits_V.logsumexp(0))))
                if token != end:
                    pending[branch] = [token]
            if not pending:
                break
        text = network.tokenizer.text
        return [
            Reply(
                text=text.decode([token for token, _ in tokens], skip_special_tokens=True),
                tokens=[Token(text.decode([token]), logprob) for token, logprob in tokens],
                prompt_tokens=len(prefix.ids_P) + len(branches[branch]),
                cut_off=branch in pending,
            )
            for branch, tokens in enumerate(chosen)
        ]

    def _matcher(self, regex: str) -> Any:
        grammar = llguidance.LLMatcher.grammar_from_regex(regex)
        matcher = llguidance.LLMatcher(self._vocabulary, grammar, log_level=0)
        if matcher.is_error():
            raise PointwrightError(f"The regular expression {regex!r:.80} cannot constrain a reply. Simplify it.")
        return matcher

    @cached_property
    def _vocabulary(self) -> Any:
        tokenizer = self._network.tokenizer
        size = self._network.module.config.get_text_config().vocab_size
        return grammar_vocabulary(tokenizer.text, size, tokenizer.end_of_turn)


def _choose(logits_V: Tensor, temperature: float, matcher: Any) -> int:
    if matcher:
        allowed_V = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)
        logits_V = logits_V.masked_fill(allowed_V == 0, -torch.inf)
    if temperature:
        token = int(torch.multinomial(((logits_V - logits_V.max()).double() / temperature).softmax(0), 1))
    else:
        token = int(logits_V.argmax())
    if matcher:
        matcher.consume_token(token)
    return token
