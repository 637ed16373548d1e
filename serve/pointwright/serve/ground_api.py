"""The request and the response of /v1/ground."""

from typing import Annotated, Any

from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from pointwright.dialects import Dialect
from pointwright.examples import Status, Zoom
from pointwright.grounding import MAX_INSTRUCTION_LENGTH, MAX_INSTRUCTIONS, check_instructions
from pointwright.images import MAX_PIXELS, to_data_url, to_png
from pointwright.serve.failures import Strict
from pointwright.serve.inspection import PromptRoom, Upload

_BLANK = to_data_url(to_png(Image.new("1", (16, 9), "white")))
_EXAMPLE: Any = {"image": _BLANK, "instructions": ["the Save button"]}


class GroundRequest(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    image: str = Field(description=f"An image file of up to {MAX_PIXELS:,} pixels, as base64 or as a data: URL.")
    instructions: list[Annotated[str, Field(min_length=1, max_length=MAX_INSTRUCTION_LENGTH)]] = Field(
        min_length=1, max_length=MAX_INSTRUCTIONS, description="What to point at. They share the work on the image."
    )
    zoom: bool | None = Field(
        None, description="Look again at a crop. With null: if the image was shrunk or the answer is unsure."
    )

    def inspect(self, room: PromptRoom, dialect: Dialect) -> Upload:
        check_instructions(self.instructions)
        upload = Upload.of(self.image)
        room.check([upload], max(self.instructions, key=lambda text: len(text.encode())), dialect.max_answer_tokens)
        upload.check_whole()
        return upload


class GroundResult(BaseModel):
    instruction: str
    found: bool
    status: Status = Field(description="`absent` is the model's refusal: the target is not on the screen.")
    point: tuple[int, int] | None = Field(description="Pixels of the upright image.")
    confidence: float | None = Field(description="From 0 to 1, that this click or refusal is right.")
    zoom: Zoom | None = Field(description="The crop's corners, and the point before and after the second look.")


class GroundResponse(BaseModel):
    results: list[GroundResult]
    calibrated: bool = Field(description="Whether confidence is a chance of being right. If not, it ranks answers.")
    weights_sha256: str
