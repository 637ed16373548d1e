"""From chats to token ids, through the model's own chat template and processor."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from PIL.Image import Image
from torch import Tensor
from transformers import AutoProcessor
from transformers.image_utils import SizeDict

from pointwright.chat import Chat, as_dicts, images_of
from pointwright.dialects import Dialect


@dataclass(frozen=True)
class Prompts:
    """Chats about the same images. Chat `i` is `prefix + branches[i]`, token for token."""

    prefix: list[int]
    branches: list[list[int]]
    pixels: dict[str, Tensor]  # The vision tower's inputs.


class Split(NamedTuple):
    """Chats about the same images, before any pixel is touched."""

    head: str  # Up to the end of the last image.
    shared: list[int]  # What follows it in every chat.
    branches: list[list[int]]


class Tokenizer:
    def __init__(self, folder: Path, dialect: Dialect) -> None:
        self.dialect = dialect
        self.processor = AutoProcessor.from_pretrained(folder)
        # Given as an argument, the size would lose to a checkpoint's min_pixels and max_pixels.
        self.processor.image_processor.size = SizeDict(**dialect.processor_size())
        self.processor.tokenizer.init_kwargs.pop("size", None)  # One saved there would win on every call.
        self.text = self.processor.tokenizer
        self.end_of_turn: int = self.text.convert_tokens_to_ids(dialect.end_of_turn)
        self.image_token: int = self.processor.image_token_id
        self._special = {
            token: added.content for token, added in self.text.added_tokens_decoder.items() if added.special
        }

    def prompts(self, chats: Sequence[Chat]) -> Prompts:
        """The chats must agree up to their last image, which is processed once."""
        head, shared, branches = self.split(chats)
        opening = self.opening(head, images_of(chats[0]))
        return Prompts(opening.prefix + shared, branches, opening.pixels)

    def split(self, chats: Sequence[Chat]) -> Split:
        texts = self.processor.apply_chat_template(
            [as_dicts(chat, lambda _: {"type": "image"}) for chat in chats], add_generation_prompt=True
        )
        # Tokens never span a special token, so cutting after one changes no id.
        head = "".join(texts[0].rpartition(self.dialect.image_end)[:2])
        if not all(text.startswith(head) for text in texts):
            raise ValueError("Chats that share a prefix must agree up to their last image.")
        tails = self._encode([text[len(head) :] for text in texts])
        shared = shared_length(tails)
        return Split(head, tails[0][:shared], [tail[shared:] for tail in tails])

    def opening(self, head: str, images: list[Image]) -> Prompts:
        """The tokens and pixels up to the end of the last image, with no branches."""
        if not images:
            return Prompts([], [], {})
        inputs = self.processor(text=head, images=images, add_special_tokens=False, return_tensors="pt")
        pixels = {name: inputs[name] for name in self.processor.image_processor.model_input_names}
        return Prompts(inputs["input_ids"][0].tolist(), [], pixels)

    def standing(self, chat: Chat) -> list[int]:
        """The tokens of a system message that opens the chat, which an agent sends at every step."""
        if chat[0].role != "system" or images_of(chat[:1]):
            return []
        return self._encode([self.processor.apply_chat_template(as_dicts(chat[:1], lambda _: {}))])[0]

    def replies(self, texts: Sequence[str]) -> list[list[int]]:
        return [[*chain(*map(self._as_text, ids)), self.end_of_turn] for ids in self._encode(texts)]

    def _as_text(self, token: int) -> list[int]:
        """An agent may have to type "<image>". A grammar allows no special token, so it is spelled out."""
        name = self._special.get(token)
        return [*chain(*self._encode([name[:1], name[1:]]))] if name else [token]

    def _encode(self, texts: Sequence[str]) -> list[list[int]]:
        ids: list[list[int]] = self.text(list(texts), add_special_tokens=False)["input_ids"]
        return ids


def shared_length(rows: Sequence[list[int]]) -> int:
    """Each row keeps at least its last token, from which its reply is predicted."""
    limit = min(len(row) for row in rows) - 1
    return next((index for index in range(limit) if len({row[index] for row in rows}) > 1), limit)
