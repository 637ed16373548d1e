"""The engine that runs transformers in this process."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import torch
from transformers import GradientCheckpointingLayer

from pointwright.chat import Caller, Chat, Reply, Sampling, images_of
from pointwright.errors import EngineError, PointwrightError
from pointwright.models import Model
from pointwright.vlm.cpu import keep_few_kernels
from pointwright.vlm.decoding import Decoder
from pointwright.vlm.network import Network
from pointwright.vlm.recent import RecentPrefixes
from pointwright.vlm.rows import Prefix
from pointwright.vlm.tokens import shared_length

# The branch mask grows with the square of the branches in a row, so long lists go in several rows.
_BRANCH_TOKENS_PER_ROW = 4096
_MOST_TOKENS_AFTER_STANDING = 2048  # So does the mask for what follows a kept system message.
_STANDINGS_KEPT = 2
_SECONDS_BETWEEN_CHECKS = 0.1
_this_thread = threading.local()


class EmbeddedEngine:
    def __init__(self, model: Model, cached_screenshots: int | None = None) -> None:
        keep_few_kernels()
        self._max_tokens = model.max_tokens
        self._recent = RecentPrefixes(cached_screenshots)
        self._standings = RecentPrefixes(_STANDINGS_KEPT)
        # Each thread that runs torch gets its own OpenMP team, and several teams slow each other down.
        self._thread = ThreadPoolExecutor(1, "embedded-engine")
        self._network = self._in_turn(lambda: Network.load(model), Caller())
        self._decoder = Decoder(self._network)
        for layer in self._network.module.modules():
            if isinstance(layer, GradientCheckpointingLayer):
                layer.register_forward_pre_hook(lambda *_: _this_thread.waiter.check())

    def complete(self, chats: Sequence[Chat], sampling: Sampling, caller: Caller | None = None) -> list[Reply]:
        caller = caller or Caller()
        try:
            return self._in_turn(lambda: self._complete(chats, sampling, caller), caller)
        except torch.OutOfMemoryError:
            self._in_turn(self._recent.clear, Caller())
            self._in_turn(self._standings.clear, Caller())
            raise EngineError("The GPU ran out of memory. Stop what else uses it (see `nvidia-smi`).") from None

    def check(self) -> None:
        """It lives as long as this process does."""

    def _in_turn[Result](self, work: Callable[[], Result], caller: Caller) -> Result:
        """Whatever ends the wait, a hang-up or Ctrl-C, also ends the work at the next layer."""
        waiter = Caller()

        def begin() -> Result:
            _this_thread.waiter = waiter
            caller.check()
            return work()

        result = self._thread.submit(begin)
        try:
            while not wait([result], _SECONDS_BETWEEN_CHECKS).done:
                caller.check()
            return result.result()
        finally:
            result.cancel()
            waiter.gone.set()

    @torch.inference_mode()
    def _complete(self, chats: Sequence[Chat], sampling: Sampling, caller: Caller) -> list[Reply]:
        network, images = self._network, images_of(chats[0])
        head, shared, branches = network.tokenizer.split(chats)
        longest = max(map(len, branches)) + sampling.max_tokens

        def opening() -> Prefix:
            prompts = network.tokenizer.opening(head, images)
            self._check_length(len(prompts.prefix) + len(shared) + longest)
            prefix = network.encode(prompts)
            return network.prefill(self._after_standing(prefix, chats[0])) if images else prefix

        # The images always get a pass of their own, so that an answer is the same whether or not they were kept.
        prefix = (self._recent.get(head, images, opening) if images else opening()).then(shared)
        self._check_length(len(prefix.ids_P) + longest)
        prefix = prefix if images else self._after_standing(prefix, chats[0])
        step = max(1, _BRANCH_TOKENS_PER_ROW // longest)
        return [
            reply
            for start in range(0, len(chats), step)
            for reply in self._decoder.replies(prefix, branches[start : start + step], sampling, caller.hear)
        ]

    def _after_standing(self, prefix: Prefix, chat: Chat) -> Prefix:
        """The system message too always gets a pass of its own, whose keys and values serve later calls."""
        network, ids = self._network, prefix.ids_P.tolist()
        standing = network.tokenizer.standing(chat)
        length = shared_length([standing, ids]) if standing and ids else 0
        if length < 2 or len(ids) - length > _MOST_TOKENS_AFTER_STANDING:
            return prefix
        kept = self._standings.get(repr(ids[:length]), [], lambda: network.prefill(prefix.cut(length)[0]))
        return replace(prefix, past=kept.past)

    def _check_length(self, tokens: int) -> None:
        if tokens > self._max_tokens:
            raise PointwrightError(
                f"The prompt and reply need {tokens} tokens, and the limit is {self._max_tokens}. "
                "Send fewer images, shorten the text or lower max_tokens."
            )
