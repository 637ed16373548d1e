"""Grounding on an engine: ask, crop, ask again. The class, the command and the gateway all end here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from PIL.Image import Image

from pointwright.calibration import Calibration
from pointwright.chat import Caller, Chat, Reply, Sampling
from pointwright.dialects import Dialect
from pointwright.engines import Engine
from pointwright.examples import Answer
from pointwright.geometry import Box, Size
from pointwright.grounding.base import Grounder, check_instructions
from pointwright.grounding.looks import Looks
from pointwright.images import ImageSource, load_image
from pointwright.models import Identity, Model


class EngineGrounder(Grounder):
    def __init__(
        self, engine: Engine, dialect: Dialect, identity: Identity, calibration: Calibration | None = None
    ) -> None:
        self.identity = identity
        self._engine, self._dialect, self._calibration = engine, dialect, calibration

    @classmethod
    def of(cls, engine: Engine, model: Model) -> Self:
        return cls(engine, model.dialect, model.identity, model.calibration)

    def locate_all(
        self, image: ImageSource, instructions: Sequence[str], *, zoom: bool | None = None, caller: Caller | None = None
    ) -> list[Answer]:
        return [looks.answer(self._calibration) for looks in self.look(image, instructions, zoom=zoom, caller=caller)]

    def chat(self, chat: Chat, sampling: Sampling) -> Reply:
        return self._engine.complete([self._dialect.shown(chat)], sampling)[0]

    def look(
        self, image: ImageSource, instructions: Sequence[str], *, zoom: bool | None, caller: Caller | None = None
    ) -> list[Looks]:
        check_instructions(instructions)
        screenshot, distinct = load_image(image), list(dict.fromkeys(instructions))
        size = Size(*screenshot.size)
        seen_as = self._dialect.input_size(size)
        looks = {
            text: Looks(size, seen_as, first, trusts_zoom=self._dialect.trusts_zoom)
            for text, first in self._ask(screenshot, None, distinct, caller)
        }
        by_region = defaultdict(list)
        for text, each in looks.items():
            if each.region and (each.wants_zoom(self._calibration) if zoom is None else zoom):
                by_region[each.region].append(text)
        for region, texts in by_region.items():
            for text, second in self._ask(screenshot, region, texts, caller):
                looks[text] = replace(looks[text], second=second)
        return [looks[text] for text in instructions]

    def _ask(
        self, screenshot: Image, region: Box | None, instructions: Sequence[str], caller: Caller | None
    ) -> list[tuple[str, Answer]]:
        dialect, size = self._dialect, Size(*screenshot.size)
        fitted = dialect.fit(screenshot, region)
        chats = [dialect.prompt(fitted, instruction) for instruction in instructions]
        answers = []
        for reply in self._engine.complete(chats, dialect.sampling, caller):
            answer = dialect.parse(reply.text, size, region)
            answers.append(
                replace(answer, confidence=0.0 if answer.status == "unparsable" else dialect.sureness(reply))
            )
        return list(zip(instructions, answers, strict=True))
