"""Ends a reply at a stop string, the same way for every engine, streamed or not."""

from collections.abc import Sequence
from dataclasses import replace

from pointwright.chat import Caller, Chat, Reply, Sampling, Token
from pointwright.engines import Engine
from pointwright.errors import Cancelled


class StopFilter:
    """Passes text on as soon as it cannot be the beginning of a stop string."""

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops = stops
        self._held = ""
        self.stopped = False

    def feed(self, piece: str) -> str:
        if self.stopped:
            return ""
        text = self._held + piece
        # The stop that is complete first wins, so the result does not depend on how the text was cut up.
        if found := [(start + len(stop), start) for stop in self._stops if (start := text.find(stop)) >= 0]:
            self._held, self.stopped = "", True
            return text[: min(found)[1]]
        doubtful = (start for start in range(len(text)) if any(stop.startswith(text[start:]) for stop in self._stops))
        end = next(doubtful, len(text))
        self._held = text[end:]
        return text[:end]

    def rest(self) -> str:
        return self._held


def reply_until(
    stops: Sequence[str], engine: Engine, chat: Chat, sampling: Sampling, caller: Caller, *, count_prompt: bool
) -> Reply:
    """The reply up to its first stop string, which the caller does not hear either."""
    if not stops:
        return engine.complete([chat], sampling, caller)[0]
    cutter = StopFilter(stops)
    texts: list[str] = []
    tokens: list[Token] = []

    def tell(text: str, new_tokens: Sequence[Token]) -> None:
        texts.append(text)
        tokens.extend(new_tokens)
        if caller.hear:
            caller.hear(text, new_tokens)

    def hear(text: str, new_tokens: Sequence[Token]) -> None:
        if not cutter.stopped:
            tell(cutter.feed(text), new_tokens)
        if cutter.stopped:
            caller.gone.set()  # This is how an engine is told to stop.

    try:
        (reply,) = engine.complete([chat], sampling, Caller(caller.gone, hear))
    except Cancelled:
        if not cutter.stopped:
            raise
        reply = Reply("", [], prompt_tokens=0, cut_off=False)
        if count_prompt:  # An engine that is cut short reports no usage. Its cache makes asking again cheap.
            (reply,) = engine.complete([chat], Sampling(max_tokens=1))
    tell(cutter.rest(), [])
    return replace(reply, text="".join(texts), tokens=tokens, cut_off=reply.cut_off and not cutter.stopped)
