"""OpenAI's chat request, as far as both engines can honour it. Anything else is refused by name."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from pointwright.chat import MAX_IMAGES, Chat, Message, Sampling
from pointwright.dialects import Dialect
from pointwright.errors import PointwrightError
from pointwright.images import load_image
from pointwright.serve.failures import Strict
from pointwright.serve.inspection import MAX_TEXT_LENGTH, PromptRoom, Upload, check_grammar

_DEFAULT_MAX_TOKENS = 256
_EXAMPLE: Any = {"messages": [{"role": "user", "content": "Say hello."}], "max_tokens": 16}
_Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]
_Stop = Annotated[str, Field(min_length=1, max_length=1000)]
# To JSON, 5.0 is an integer.
_WHOLE = BeforeValidator(lambda value: int(value) if isinstance(value, float) and value.is_integer() else value)
_Count = Annotated[int, Field(ge=1, le=2**31), _WHOLE]
_Zero = Annotated[float, Field(ge=0, le=0)]
# A bare Literal[False] would take 0 too.
_False = Annotated[Literal[False], BeforeValidator(lambda value: value if isinstance(value, bool) else "not a boolean")]
_Empty = Annotated[list[Any], Field(max_length=0)]
_Unused = Annotated[str | None, Field(description="Accepted, and without effect on the reply.")]


class _OpenAiObject(Strict):
    """Clients write what they leave unset as null, so any other field may be there as null."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, None] = Field(init=False)


class TextPart(_OpenAiObject):
    type: Literal["text"]
    text: _Text


class ImageUrl(_OpenAiObject):
    url: str = Field(description="A data: URL. Nothing is fetched.")
    detail: str | None = Field(None, description="The model's pixel budget decides instead.")


class ImagePart(_OpenAiObject):
    type: Literal["image_url"]
    image_url: ImageUrl


class ChatMessage(_OpenAiObject):
    role: Literal["system", "developer", "user", "assistant"]
    content: (
        _Text
        | Annotated[
            list[Annotated[TextPart | ImagePart, Field(discriminator="type")]], Field(min_length=1, max_length=256)
        ]
    )
    name: _Unused = None
    annotations: _Empty | None = None
    tool_calls: _Empty | None = None

    @property
    def parts(self) -> list[TextPart | ImagePart]:
        return [TextPart(type="text", text=self.content)] if isinstance(self.content, str) else self.content

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, TextPart))


class PlainFormat(_OpenAiObject):
    type: Literal["text", "json_object"]


class NamedSchema(_OpenAiObject):
    shape: dict[str, Any] = Field(alias="schema")
    name: _Unused = None
    description: _Unused = None
    strict: bool | None = Field(None, description="The schema is always enforced.")


class SchemaFormat(_OpenAiObject):
    type: Literal["json_schema"]
    json_schema: NamedSchema


class StructuredOutputs(_OpenAiObject):
    regex: str = Field(min_length=1, max_length=10_000, description="The whole reply matches it.")


class StreamOptions(_OpenAiObject):
    include_usage: bool | None = None
    include_obfuscation: _False | None = None


class ChatRequest(_OpenAiObject):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    model: _Unused = None
    messages: list[ChatMessage] = Field(min_length=1, max_length=256, description=f"With up to {MAX_IMAGES} images.")
    max_tokens: _Count | None = Field(None, description=f"{_DEFAULT_MAX_TOKENS} if unset.")
    max_completion_tokens: _Count | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = Field(None, description="0 if unset.")
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    seed: Annotated[int, _WHOLE] | None = None
    stop: _Stop | Annotated[list[_Stop], Field(max_length=16)] | None = None
    logprobs: bool | None = None
    response_format: Annotated[PlainFormat | SchemaFormat, Field(discriminator="type")] | None = None
    structured_outputs: StructuredOutputs | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    user: _Unused = None
    safety_identifier: _Unused = None
    prompt_cache_key: _Unused = None
    # These are taken only at the values that ask for nothing.
    n: Annotated[int, Field(ge=1, le=1), _WHOLE] | None = None
    frequency_penalty: _Zero | None = None
    presence_penalty: _Zero | None = None
    top_logprobs: _Zero | None = None
    logit_bias: Annotated[dict[str, float], Field(max_length=0)] | None = None
    store: _False | None = None
    tools: _Empty | None = None
    tool_choice: Literal["none", "auto"] | None = None
    parallel_tool_calls: bool | None = None

    @property
    def stops(self) -> list[str]:
        return [self.stop] if isinstance(self.stop, str) else self.stop or []

    @property
    def wants_usage(self) -> bool:
        return not self.stream or bool(self.stream_options and self.stream_options.include_usage)

    def inspect(self, room: PromptRoom) -> list[Upload]:
        """The images in their order, once everything is checked that needs no engine."""
        images = [(each.role, part) for each in self.messages for part in each.parts if isinstance(part, ImagePart)]
        if len(images) > MAX_IMAGES or any(role != "user" for role, _ in images):
            raise PointwrightError(f"A chat can hold {MAX_IMAGES} images, in user messages. Remove the others.")
        uploads, sampling = [Upload.of(part.image_url.url) for _, part in images], self.sampling()
        room.check(uploads, "".join(message.text for message in self.messages), sampling.max_tokens)
        check_grammar(sampling)
        for upload in uploads:
            upload.check_whole()
        return uploads

    def chat(self, dialect: Dialect, uploads: Sequence[Upload]) -> Chat:
        fitted = (dialect.fit(load_image(upload.file)) for upload in uploads)
        # Qwen3-VL's template drops every system message but a first one.
        rules = [message.text for message in self.messages if message.role in ("system", "developer")]
        chat = [Message("system", ["\n\n".join(rules)])] if rules else []
        for message in self.messages:
            if message.role == "user" or message.role == "assistant":
                parts = [part.text if isinstance(part, TextPart) else next(fitted) for part in message.parts]
                chat.append(Message(message.role, parts))
        return dialect.defused(chat)

    def sampling(self) -> Sampling:
        schema = None
        if isinstance(self.response_format, SchemaFormat):
            schema = self.response_format.json_schema.shape
        elif self.response_format and self.response_format.type == "json_object":
            schema = {"type": "object"}
        if schema is not None and self.structured_outputs:
            raise PointwrightError("`response_format` and `structured_outputs` exclude each other. Give one of them.")
        return Sampling(
            max_tokens=self.max_completion_tokens or self.max_tokens or _DEFAULT_MAX_TOKENS,
            temperature=0 if self.top_p == 0 else self.temperature or 0,  # No mass at all leaves the likeliest token.
            regex=self.structured_outputs.regex if self.structured_outputs else None,
            json_schema=schema,
            top_p=self.top_p or 1,
            seed=None if self.seed is None else self.seed % 2**63,  # What both engines take.
        )
