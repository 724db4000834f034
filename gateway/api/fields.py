"""What the bodies of all three APIs have in common."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from gateway.errors import RequestError

Json = dict[str, Any]

ToolName = Annotated[str, Field(min_length=1, max_length=256, pattern=r"^[^\x00-\x1f]*$")]
StopStrings = Annotated[list[Annotated[str, Field(max_length=1024)]], Field(max_length=64)]
TokenLimit = Annotated[int, Field(ge=1)]
TopLogprobs = Annotated[int, Field(ge=0, le=20)]
# Checked by `text_of`, which spares a long history a model for each of its parts.
Content = Annotated[Any, Field(description="A string, or a list of text parts.")]

_TEXT_TYPES = ("text", "input_text", "output_text", "reasoning_text", "summary_text")
_TEXT_KEYS = {**dict.fromkeys(_TEXT_TYPES, "text"), "refusal": "refusal"}


class Fields(BaseModel):
    """A JSON object in which null means absent."""

    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        if isinstance(data, dict) and None in data.values():
            return {key: value for key, value in data.items() if value is not None}
        return data


class OtherType(Fields):
    """A tool or a block of a type that we do not read."""

    type: str
    name: str | None = None


class SamplingFields(Fields):
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    top_k: int | None = Field(default=None, ge=-1, lt=2**31)
    min_p: float | None = Field(default=None, ge=0, le=1)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)
    frequency_penalty: float | None = Field(default=None, ge=-2, le=2)
    repetition_penalty: float | None = Field(default=None, gt=0)
    logit_bias: (
        dict[Annotated[int, Field(ge=0)], Annotated[float, Field(ge=-100, le=100)]] | None
    ) = None
    seed: int | None = None
    ignore_eos: bool | None = None


class GenerationBody(SamplingFields):
    model_config = ConfigDict(extra="allow")

    model: str | None = None
    stream: bool = False
    chat_template_kwargs: Json = Field(default_factory=dict)

    def sampling(self, max_tokens: int | None, logprobs: int | None = None) -> Json:
        values = {name: getattr(self, name) for name in SamplingFields.model_fields}
        values |= {"max_tokens": max_tokens, "logprobs": logprobs}
        return {name: value for name, value in values.items() if value is not None}

    def template_kwargs(self, effort: str | None, thinking: bool | None = None) -> Json:
        if thinking is None and effort:
            thinking = effort != "none"
        # Templates differ in what they call the switch.
        values = {"enable_thinking": thinking, "thinking": thinking, "reasoning_effort": effort}
        given = {name: value for name, value in values.items() if value is not None}
        return given | self.chat_template_kwargs


def text_of(content: object, field: str) -> str:
    if isinstance(content, str):
        return content
    if content is None:
        return ""
    if not isinstance(content, list):
        raise RequestError(f"{field} must be a string or a list of parts.", param=field)
    return "\n".join([_part_text(part, f"{field}[{i}]") for i, part in enumerate(content)])


def _part_text(part: object, field: str) -> str:
    if not isinstance(part, dict) or not isinstance(kind := part.get("type"), str):
        raise RequestError(f"{field} must be an object with a type.", param=field)
    if kind not in _TEXT_KEYS:
        message = f"{field} is of type {kind!r}, but only text is supported."
        raise RequestError(message, param=field, code="unsupported_content")
    key = _TEXT_KEYS[kind]
    if not isinstance(text := part.get(key), str):
        raise RequestError(f"{field}.{key} is required, as a string.", param=f"{field}.{key}")
    return text
