"""The engine that runs transformers in this process."""

import threading
from collections.abc import Sequence

from pointwright.chat import Caller, Chat, Reply, Sampling
from pointwright.errors import PointwrightError
from pointwright.models import Model
from pointwright.vlm.decoding import Decoder
from pointwright.vlm.network import Network

# The branch mask grows with the square of the branches in a row, so long lists go in several rows.
_BRANCH_TOKENS_PER_ROW = 4096


class EmbeddedEngine:
    def __init__(self, model: Model) -> None:
        self._max_tokens = model.max_tokens
        self._network = Network.load(model)
        self._decoder = Decoder(self._network)
        self._busy = threading.Lock()

    def complete(self, chats: Sequence[Chat], sampling: Sampling, caller: Caller | None = None) -> list[Reply]:
        with self._busy:
            prompts = self._network.tokenizer.prompts(chats)
            longest = max(len(branch) for branch in prompts.branches) + sampling.max_tokens
            if len(prompts.prefix) + longest > self._max_tokens:
                raise PointwrightError(
                    f"The prompt and reply need {len(prompts.prefix) + longest} tokens, and the limit is "
                    f"{self._max_tokens}. Shorten the text or lower max_tokens."
                )
            prefix = self._network.encode(prompts)
            step = max(1, _BRANCH_TOKENS_PER_ROW // longest)
            return [
                reply
                for start in range(0, len(chats), step)
                for reply in self._decoder.replies(prefix, prompts.branches[start : start + step], sampling)
            ]

    def check(self) -> None:
        """It lives as long as this process does."""
