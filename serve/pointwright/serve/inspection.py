"""Checks that run before a request joins the queue, so that a bad one does not wait to be refused."""

import io
import json
from collections.abc import Sequence
from typing import NamedTuple

from llguidance import LLMatcher
from PIL import Image
from tokenizers import Tokenizer

from pointwright.chat import Sampling
from pointwright.errors import PointwrightError, first_line
from pointwright.geometry import Size
from pointwright.images import from_base64, image_size, load_image
from pointwright.models import Model

MAX_TEXT_LENGTH = 400_000  # Of a whole chat. Longer text is not worth tokenizing.
MAX_SCHEMA_LENGTH = 100_000


class Upload(NamedTuple):
    """An image file of which only the header has been read."""

    file: bytes
    size: Size

    @classmethod
    def of(cls, text: str) -> "Upload":
        file = from_base64(text)
        return cls(file, image_size(file))

    def check_whole(self) -> None:
        """Finds a cut-off file, without decoding it where the format allows."""
        if self.file.startswith(b"\x89PNG"):
            try:
                Image.open(io.BytesIO(self.file)).verify()
            except (OSError, SyntaxError, ValueError, IndexError):
                raise PointwrightError("The image is damaged or cut off. Send the whole file.") from None
            return
        ended_jpeg = self.file.startswith(b"\xff\xd8") and self.file.endswith(b"\xff\xd9")
        if not ended_jpeg and not self.file.startswith(b"RIFF"):  # A WebP's length was checked with its header.
            load_image(self.file)


class PromptRoom:
    """Refuses what cannot fit. The engine has the last word, since it also counts the chat template."""

    def __init__(self, model: Model) -> None:
        self._model = model
        vocabulary = model.folder / "tokenizer.json"
        self._tokenizer = Tokenizer.from_file(str(vocabulary)) if vocabulary.exists() else None

    def check(self, images: Sequence[Upload], text: str, reply_tokens: int) -> None:
        if len(text) > MAX_TEXT_LENGTH:
            raise PointwrightError(f"The text is over {MAX_TEXT_LENGTH:,} characters. Shorten it.")
        dialect, limit = self._model.dialect, self._model.max_tokens
        needs = {"images": sum(dialect.image_tokens(image.size) for image in images), "max_tokens": reply_tokens}
        text = dialect.defuse(text)
        # A token is at least a byte, so most text needs no counting.
        if self._tokenizer and sum(needs.values()) + len(text.encode()) > limit:
            needs["text"] = len(self._tokenizer.encode_batch_fast([text], add_special_tokens=False)[0])
        if sum(needs.values()) > limit:
            parts = ", ".join(f"{count} for {name}" for name, count in needs.items() if count)
            raise PointwrightError(
                f"The prompt and reply need {sum(needs.values())} tokens ({parts}), and the limit is {limit}. "
                "Send fewer images, shorten the text or lower max_tokens."
            )


def check_grammar(sampling: Sampling) -> None:
    try:
        if sampling.regex is not None:
            complaint = LLMatcher.validate_grammar(LLMatcher.grammar_from_regex(sampling.regex))
        elif sampling.json_schema is not None:
            schema = json.dumps(sampling.json_schema)
            if len(schema) > MAX_SCHEMA_LENGTH:
                raise ValueError(f"it is over {MAX_SCHEMA_LENGTH:,} characters")
            complaint = LLMatcher.validate_grammar(LLMatcher.grammar_from_json_schema(schema))
        else:
            return
        if complaint:
            raise ValueError(complaint)
    except (ValueError, RecursionError) as error:
        what = "regular expression" if sampling.regex is not None else "JSON schema"
        raise PointwrightError(
            f"The {what} cannot constrain a reply ({first_line(error):.200}). Simplify it."
        ) from None
