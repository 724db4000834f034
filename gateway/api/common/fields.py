"""What the bodies of all three APIs have in common."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import chain
from operator import or_
from typing import Annotated, Any, TypeVar, cast, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainValidator,
    RootModel,
    TypeAdapter,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import PydanticCustomError

from gateway.request import Tool
from parsers.json_spelling import Json

T = TypeVar("T")

# Or a body of 250,000 faults would hold the interpreter for a second, to describe them all.
FAIL_FAST = GetPydanticSchema(lambda kind, schema: cast(Any, {**schema(kind), "fail_fast": True}))
Many = Annotated[list[T], FAIL_FAST]
ToolName = Annotated[str, Field(min_length=1, max_length=256, pattern=r"^[^\x00-\x1f]*$")]
StopStrings = Annotated[Many[Annotated[str, Field(max_length=1024)]], Field(max_length=64)]
TokenLimit = Annotated[int, Field(ge=1)]
TopLogprobs = Annotated[int, Field(ge=0, le=20)]
LogitBias = Annotated[
    dict[Annotated[int, Field(ge=0)], Annotated[float, Field(ge=-100, le=100)]], FAIL_FAST
]
# Checked by `Parts`, which spares a long history a model for each of its parts.
Content = Annotated[Any, Field(description="A string, or a list of parts.")]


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
    """A tool or a setting of a type that we do not read."""

    type: str
    name: str | None = None


class OtherPart(RootModel[Json | str]):
    """A block or an item that has no model of its own, and is left to `Parts`."""


class SamplingFields(Fields):
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    top_k: int | None = Field(default=None, ge=-1, lt=2**31)
    min_p: float | None = Field(default=None, ge=0, le=1)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)
    frequency_penalty: float | None = Field(default=None, ge=-2, le=2)
    repetition_penalty: float | None = Field(default=None, gt=0)
    logit_bias: LogitBias | None = None
    seed: int | None = None
    ignore_eos: bool | None = None
    min_tokens: int | None = Field(default=None, ge=0)
    stop_token_ids: Many[Annotated[int, Field(ge=0)]] | None = Field(default=None, max_length=1024)
    priority: int | None = Field(default=None, ge=-(2**63), lt=2**63)
    cache_salt: str | None = Field(default=None, min_length=1, max_length=1024)


class GenerationBody(SamplingFields):
    model_config = ConfigDict(extra="allow")

    model: str | None = None
    stream: bool = False
    chat_template_kwargs: Json = Field(default_factory=dict)
    thinking_token_budget: int | None = Field(default=None, ge=-1)
    # Set by `parse_body`.
    had_half_character: SkipJsonSchema[bool] = False

    def reasoning_budget(self, own: int | None = None) -> int | None:
        """`own` is the API's own field for it. vLLM's -1 means none."""
        budget = own if self.thinking_token_budget is None else self.thinking_token_budget
        return None if budget is None or budget < 0 else budget

    def ignored(self, *names: Iterable[str], **wishes: object) -> tuple[str, ...]:
        wishes["half_character"] = self.had_half_character
        return tuple(dict.fromkeys(chain(*names, filter(wishes.get, wishes))))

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


def distinct(tools: Sequence[Tool]) -> tuple[tuple[Tool, ...], list[str]]:
    """The last of each name, and the names of those that this displaces."""
    last = {tool.name: tool for tool in tools}
    if len(last) == len(tools):
        return tuple(tools), []
    return tuple(last.values()), [f"{t.name}.duplicate" for t in tools if t is not last[t.name]]


def by_type(*models: type[BaseModel], other: type[BaseModel] | None = None) -> PlainValidator:
    """Unlike pydantic's own unions, this keeps the tag out of the path of a faulty field.

    An object with no `type` is read as the first model, and one of an unknown type as `other`.
    """
    by_tag = {
        tag: model for model in models for tag in get_args(model.model_fields["type"].annotation)
    }
    expected = ", ".join(map(repr, by_tag))

    def read(data: object) -> BaseModel:
        if other is OtherPart and isinstance(data, str):
            return OtherPart(data)
        tag = data.get("type") if isinstance(data, dict) else None
        if model := by_tag.get(tag, other) if isinstance(tag, str) else models[0]:
            return model.model_validate(data)
        message = "The type {tag} is not supported; use one of {expected}"
        raise PydanticCustomError("type", message, {"expected": expected, "tag": repr(tag)})

    return PlainValidator(read, json_schema_input_type=reduce(or_, models))


def or_text(other: Any) -> PlainValidator:
    """A string or else `other`, with a fault reported as `other` finds it."""
    validate = TypeAdapter(other).validate_python
    return PlainValidator(
        lambda data: data if isinstance(data, str) else validate(data),
        json_schema_input_type=str | other,
    )


def _as_schema(data: object) -> object:
    """`true` and `false` are schemas too, and PHP writes an empty object as `[]`."""
    return {"allOf": [data]} if isinstance(data, bool) else {} if data == [] else data


JsonSchema = Annotated[Json, BeforeValidator(_as_schema)]
