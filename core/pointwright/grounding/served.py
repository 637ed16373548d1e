"""Grounding through a server: our gateway, or a plain OpenAI-compatible one."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL.Image import Image

from pointwright.chat import Chat, Reply, Sampling
from pointwright.dialects import DIALECTS
from pointwright.engines.connection import Connection
from pointwright.engines.remote import RemoteEngine, model_cards, model_name
from pointwright.errors import EngineError, PointwrightError
from pointwright.examples import Answer, Zoom
from pointwright.files import read_bytes
from pointwright.geometry import Box, Point
from pointwright.grounding.base import MAX_INSTRUCTIONS, Grounder, check_instructions
from pointwright.grounding.direct import EngineGrounder
from pointwright.images import ImageSource, image_size, load_image, to_png
from pointwright.models import Identity

_DIALECTS = {dialect.name: dialect for dialect in DIALECTS}


def connect(
    url: str, api_key: str | None, dialect: str | None, served_name: str | None, max_pixels: int | None
) -> Grounder:
    if dialect is not None and dialect not in _DIALECTS:
        raise PointwrightError(f"There is no dialect {dialect!r}. Choose from {', '.join(_DIALECTS)}.")
    if dialect is None and (served_name or max_pixels):
        raise PointwrightError("A served name and a pixel budget go with a dialect. Give that too, or leave them out.")
    connection = Connection(url, api_key=api_key)
    cards = model_cards(connection)
    if dialect is None or "pointwright" in cards[0]:
        grounder = GatewayGrounder(connection)
        ours = grounder.identity
        if (dialect or ours.dialect, max_pixels or ours.max_pixels) != (ours.dialect, ours.max_pixels):
            raise PointwrightError(
                f"{connection.url} asks its model in {ours.dialect}, at up to {ours.max_pixels:,} pixels. "
                "Leave out the dialect and the pixel budget."
            )
        return grounder
    name, speaker = model_name(connection, served_name, "--served-name"), _DIALECTS[dialect](max_pixels)
    identity = Identity(name=name, weights_sha256=None, dialect=dialect, max_pixels=speaker.max_pixels)
    return EngineGrounder(RemoteEngine(connection, name), speaker, identity)


class GatewayGrounder(Grounder):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        try:
            self.identity = Identity.model_validate(model_cards(connection)[0]["pointwright"])
        except (KeyError, ValueError):
            raise EngineError(
                f"{connection.url} is not a Pointwright server. Start one with `pointwright serve`, or say how to ask "
                f"this one with --dialect ({', '.join(_DIALECTS)})."
            ) from None

    def chat(self, chat: Chat, sampling: Sampling) -> Reply:
        return RemoteEngine(self._connection, self.name).complete([chat], sampling)[0]

    def locate_all(self, image: ImageSource, instructions: Sequence[str], *, zoom: bool | None = None) -> list[Answer]:
        check_instructions(instructions)
        image_size(image)  # What is not an image is refused here, by name, and never sent.
        if isinstance(image, Image):
            image = to_png(load_image(image))
        encoded = base64.b64encode(image if isinstance(image, bytes) else read_bytes(Path(image))).decode()
        answers: list[Answer] = []
        for start in range(0, len(instructions), MAX_INSTRUCTIONS):
            batch = list(instructions[start : start + MAX_INSTRUCTIONS])
            body = self._connection.post("/v1/ground", {"image": encoded, "instructions": batch, "zoom": zoom})
            if body["weights_sha256"] != self.identity.weights_sha256:
                raise EngineError(f"{self._connection.url} now serves other weights. Connect to it again.")
            answers += map(_read_answer, body["results"])
        return answers


def _read_answer(result: dict[str, Any]) -> Answer:
    point, zoom = result["point"], result["zoom"]
    zoom = zoom and Zoom(Box(*zoom["region"]), Point(*zoom["first"]), zoom["second"] and Point(*zoom["second"]))
    return Answer(result["status"], point and Point(*point), result["confidence"], zoom)
