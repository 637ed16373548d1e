"""A tokenizer as llguidance needs it, to hold a reply to a regular expression."""

from typing import Any

import llguidance
import llguidance.hf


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


def grammar_vocabulary(text: Any, size: int, end: int) -> llguidance.LLTokenizer:
    return llguidance.LLTokenizer(llguidance.TokenizerWrapper(_Vocabulary(text, size, end)))
