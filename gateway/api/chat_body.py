"""The body of `POST /v1/chat/completions`, and its translation into a `Request`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from gateway.api.chat_refusals import refuse_unsupported, unsupported
from gateway.errors import RequestError
from gateway.request import Message, PastCall, Request, Tool, ToolChoice
from parsers.writer import to_json

MAX_CHOICES = 128
MAX_STOP_STRINGS = 64
MAX_STOP_LENGTH = 1024

_SAMPLING_FIELDS = {
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "presence_penalty",
    "frequency_penalty",
    "repetition_penalty",
    "logit_bias",
    "seed",
}


class _Body(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, data: object) -> object:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return data


def _text_as_parts(content: object) -> object:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _object_as_text(arguments: object) -> object:
    return to_json(arguments) if isinstance(arguments, dict) else arguments


def _text_as_list(stop: object) -> object:
    return [stop] if isinstance(stop, str) else stop


class ContentPart(_Body):
    type: str
    text: str | None = None
    refusal: str | None = None


class CalledFunction(_Body):
    name: str
    arguments: Annotated[str, BeforeValidator(_object_as_text)] = ""


class ChatToolCall(_Body):
    id: str
    type: Literal["function"] = "function"
    function: CalledFunction


class ChatMessage(_Body):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[
        list[ContentPart],
        BeforeValidator(_text_as_parts, json_schema_input_type=str | list[ContentPart]),
    ] = []
    name: str | None = None
    refusal: str | None = None
    tool_calls: list[ChatToolCall] = []
    tool_call_id: str | None = None
    # Declared only so that they can be refused.
    audio: object = None
    function_call: object = None

    @model_validator(mode="before")
    @classmethod
    def _null_content_is_empty(cls, data: object) -> object:
        if isinstance(data, dict) and data.get("content", "") is None:
            return {**data, "content": []}
        return data


class FunctionDefinition(_Body):
    name: str = Field(min_length=1, max_length=256, pattern=r"^[^\x00-\x1f]*$")
    description: str = ""
    parameters: dict[str, Any] = {}
    strict: bool = False


class ChatTool(_Body):
    type: Literal["function"] = "function"
    function: FunctionDefinition


class StreamOptions(_Body):
    include_usage: bool = False


class ChatBody(_Body):
    model_config = ConfigDict(extra="allow")

    model: str | None = None
    messages: list[ChatMessage] = Field(min_length=1)
    tools: list[ChatTool] = []
    tool_choice: Any = Field(
        default="auto",
        description='"auto", "required", "none", a named function or `allowed_tools`.',
    )
    parallel_tool_calls: bool = True
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    n: int = Field(default=1, ge=1, le=MAX_CHOICES)
    stop: Annotated[
        list[Annotated[str, Field(max_length=MAX_STOP_LENGTH)]],
        Field(max_length=MAX_STOP_STRINGS),
        BeforeValidator(_text_as_list, json_schema_input_type=str | list[str]),
    ] = []
    max_tokens: int | None = Field(default=None, ge=1)
    max_completion_tokens: int | None = Field(default=None, ge=1)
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
    logprobs: bool = False
    top_logprobs: int = Field(default=0, ge=0, le=20)
    reasoning_effort: str | None = None
    chat_template_kwargs: dict[str, Any] = {}


def to_request(body: ChatBody) -> Request:
    refuse_unsupported(body.model_extra or {})
    effort = body.model_dump(include={"reasoning_effort"}, exclude_none=True)
    return Request(
        api="chat_completions",
        messages=tuple(_message(m, f"messages[{i}]") for i, m in enumerate(body.messages)),
        tools=_tools(body.tools),
        tool_choice=_tool_choice(body.tool_choice),
        parallel_calls=body.parallel_tool_calls,
        stream=body.stream,
        choices=body.n,
        stop=tuple(filter(None, body.stop)),
        sampling=_sampling(body),
        template_kwargs={**effort, **body.chat_template_kwargs},
    )


def _message(message: ChatMessage, field: str) -> Message:
    if message.audio or message.function_call:
        raise unsupported(f"{field}.{'audio' if message.audio else 'function_call'}")
    if message.tool_calls and message.role != "assistant":
        raise RequestError("Only the assistant makes tool calls.", param=f"{field}.tool_calls")
    if message.role != "assistant" and "content" not in message.model_fields_set:
        raise RequestError(f"{field}.content is required.", param=f"{field}.content")
    texts = [_text(part, f"{field}.content[{i}]") for i, part in enumerate(message.content)]
    return Message(
        # Few templates know the developer role, and some drop a role that they do not know.
        role="system" if message.role == "developer" else message.role,
        content="\n".join(texts) or message.refusal or "",
        name=message.name,
        calls=tuple(
            PastCall(c.id, c.function.name, c.function.arguments) for c in message.tool_calls
        ),
        call_id=message.tool_call_id,
    )


def _text(part: ContentPart, field: str) -> str:
    if part.type not in ("text", "refusal"):
        message = f"{field} is of type {part.type!r}, but only text is supported."
        raise RequestError(message, param=field, code="unsupported_content")
    text = part.text if part.type == "text" else part.refusal
    if text is None:
        raise RequestError(f"{field}.{part.type} is required.", param=f"{field}.{part.type}")
    return text


def _tools(definitions: list[ChatTool]) -> tuple[Tool, ...]:
    tools: dict[str, Tool] = {}
    for index, definition in enumerate(definitions):
        tool = Tool(**vars(definition.function))
        if tool.name in tools:
            message = f"Two tools are named {tool.name!r}."
            raise RequestError(message, param=f"tools[{index}].function.name")
        tools[tool.name] = tool
    return tuple(tools.values())


def _tool_choice(choice: Any) -> ToolChoice:
    match choice:
        case "auto" | "required" | "none":
            return ToolChoice(choice)
        case {
            "type": "allowed_tools",
            "allowed_tools": {"mode": "auto" | "required" as mode, "tools": list(allowed)},
        }:
            return ToolChoice(mode, tuple(map(_function_name, allowed)))
    return ToolChoice("named", (_function_name(choice),))


def _function_name(reference: object) -> str:
    match reference:
        case {"function": {"name": str(name)}}:
            return name
    raise RequestError(
        'tool_choice must be "auto", "required", "none", a function as {"type": "function", '
        '"function": {"name": ...}}, or {"type": "allowed_tools", "allowed_tools": {"mode": '
        '"auto" or "required", "tools": [functions]}}.',
        param="tool_choice",
    )


def _sampling(body: ChatBody) -> dict[str, Any]:
    sampling = body.model_dump(include=_SAMPLING_FIELDS, exclude_none=True)
    if max_tokens := body.max_completion_tokens or body.max_tokens:
        sampling["max_tokens"] = max_tokens
    if body.logprobs:
        sampling["logprobs"] = body.top_logprobs
    elif body.top_logprobs:
        raise RequestError("top_logprobs needs logprobs to be true.", param="top_logprobs")
    return sampling
