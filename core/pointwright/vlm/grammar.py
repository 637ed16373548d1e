"""Holds replies to a regular expression or a JSON schema, through llguidance."""

import json
from collections.abc import Sequence
from typing import Any

import llguidance
import llguidance.hf
import numpy as np
from numpy.typing import NDArray

from pointwright.chat import Sampling
from pointwright.errors import PointwrightError, first_line

# Free whitespace would let a weak model pad its reply for ever.
_JSON_SPACING = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class _Vocabulary:
    """llguidance takes every added token for a special one, which no regular expression can match.

    Answers hold <tool_call>, so here only what the tokenizer itself calls special is.
    """

    bos_token_id = None

    def __init__(self, text: Any, size: int, end: int) -> None:
        self._text = text
        self.eos_token_id = end
        spelled = llguidance.hf.from_tokenizer(text, n_vocab=size, eos_token=end, slices=[])
        self.tokens = [spelled.decode_bytes([token]) for token in range(size)]
        plain = {token for token, added in text.added_tokens_decoder.items() if not added.special}
        special = {token for token in range(size) if spelled.is_special_token(token)} - plain
        self.special_token_ids = sorted(special | set(range(len(text), size)))  # The last rows are padding.

    def __call__(self, text: str) -> list[int]:
        ids: list[int] = self._text(text, add_special_tokens=False)["input_ids"]
        return ids


class Grammars:
    def __init__(self, text: Any, size: int, end: int) -> None:
        self._vocabulary = llguidance.LLTokenizer(llguidance.TokenizerWrapper(_Vocabulary(text, size, end)))

    def matchers(self, sampling: Sampling, count: int) -> list[Any]:
        """One for each reply, or none if replies are free."""
        if sampling.regex is not None:
            grammar = llguidance.LLMatcher.grammar_from_regex(sampling.regex)
        elif sampling.json_schema is not None:
            grammar = json.dumps({"grammars": [{"json_schema": {**sampling.json_schema, "x-guidance": _JSON_SPACING}}]})
        else:
            return []
        matcher = llguidance.LLMatcher(self._vocabulary, grammar, log_level=0)
        _check(matcher)
        return [matcher.deep_copy() for _ in range(count)]


def next_tokens(matcher: Any) -> bytes:
    """A mask with one bit for each token."""
    mask: bytes = matcher.compute_bitmask()
    _check(matcher)
    return mask


def unpack(masks: Sequence[bytes]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The U tokens that any mask allows, and which of them each one does."""
    bytes_NW = np.frombuffer(b"".join(masks), np.uint8).reshape(len(masks), -1)
    tokens_U = np.flatnonzero(np.unpackbits(np.bitwise_or.reduce(bytes_NW), bitorder="little"))
    return tokens_U, bytes_NW[:, tokens_U >> 3] >> (tokens_U & 7) & 1 == 1


def _check(matcher: Any) -> None:
    if matcher.is_error():
        cause = first_line(ValueError(matcher.get_error()))[:200]
        raise PointwrightError(f"The regular expression or schema cannot constrain a reply ({cause}). Simplify it.")
