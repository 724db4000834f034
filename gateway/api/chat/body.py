"""The body of `POST /v1/chat/completions`."""

from typing import Annotated, Any, Literal, Required

from pydantic import BeforeValidator, Field
from typing_extensions import TypedDict

from gateway.api.common.fields import (
    Content,
    Fields,
    Many,
    StopStrings,
    TokenLimit,
    ToolName,
    TopLogprobs,
    by_type,
)
from gateway.api.common.openai import (
    AnswerSchema,
    FreeText,
    FunctionDefinition,
    GrammarDefinition,
    PlainAnswer,
)
from gateway.api.common.vllm_fields import VllmBody
from gateway.request import AnswerFormat, CustomInput, Tool
from parsers.json_spelling import to_json


def _object_as_text(arguments: object) -> object:
    return to_json(arguments) if isinstance(arguments, dict) else arguments


def _text_as_list(stop: object) -> object:
    return [stop] if isinstance(stop, str) else stop


class CalledCustomTool(Fields):
    name: str
    input: str = ""


# A long history has thousands of the next three, which cost less as dictionaries than as models.
class CalledFunction(TypedDict, total=False):
    name: Required[str]
    arguments: Annotated[str | None, BeforeValidator(_object_as_text)]


class ChatToolCall(TypedDict, total=False):
    id: str | None
    function: CalledFunction | None
    custom: CalledCustomTool | None


class ChatMessage(TypedDict, total=False):
    role: Required[str]
    content: Content
    name: str | None
    refusal: str | None
    reasoning: str | None
    reasoning_content: str | None
    tool_calls: Many[ChatToolCall] | None
    tool_call_id: str | None
    function_call: CalledFunction | None
    audio: object


class ChatFunctionTool(Fields):
    type: Literal["function"] = "function"
    function: FunctionDefinition

    def to_tool(self) -> Tool:
        return self.function.to_tool()


class ChatGrammar(Fields):
    type: Literal["grammar"]
    grammar: GrammarDefinition

    def to_input(self) -> CustomInput:
        return self.grammar.to_input()


class CustomDefinition(Fields):
    name: ToolName
    description: str = ""
    format: Annotated[FreeText | ChatGrammar, by_type(FreeText, ChatGrammar)] = Field(
        default_factory=FreeText
    )


class ChatCustomTool(Fields):
    type: Literal["custom"]
    custom: CustomDefinition

    def to_tool(self) -> Tool:
        return Tool(self.custom.name, self.custom.description, custom=self.custom.format.to_input())


class ChatSchemaAnswer(Fields):
    type: Literal["json_schema"]
    json_schema: AnswerSchema

    def to_format(self) -> AnswerFormat:
        return self.json_schema.to_format()


class StreamOptions(Fields):
    include_usage: bool = False


class ChatReasoning(Fields):
    """OpenRouter's spelling."""

    effort: str | None = None
    enabled: bool | None = None
    max_tokens: int | None = None
    exclude: bool = False


class ChatThinking(Fields):
    """Anthropic's, which DeepSeek, Kimi and GLM take on Chat Completions."""

    type: str = "enabled"
    budget_tokens: int | None = None


def _switch_as(key: str, on: object, off: object) -> BeforeValidator:
    return BeforeValidator(lambda v: {key: on if v else off} if isinstance(v, bool) else v)


ChatTool = Annotated[ChatFunctionTool | ChatCustomTool, by_type(ChatFunctionTool, ChatCustomTool)]
ResponseFormat = Annotated[PlainAnswer | ChatSchemaAnswer, by_type(PlainAnswer, ChatSchemaAnswer)]


class ChatBody(VllmBody):
    messages: Many[ChatMessage] = Field(min_length=1)
    tools: Many[ChatTool] = Field(default_factory=list)
    tool_choice: Any = Field(
        default="auto", description='"auto", "required", "none", a named tool or `allowed_tools`.'
    )
    parallel_tool_calls: bool = True
    functions: Many[FunctionDefinition] = Field(default_factory=list)
    function_call: Any = Field(default=None, description='"auto", "none" or {"name": ...}.')
    response_format: ResponseFormat | None = None
    stream_options: StreamOptions | None = None
    n: int = Field(default=1, ge=1, le=128)
    stop: Annotated[
        StopStrings, BeforeValidator(_text_as_list, json_schema_input_type=str | list[str])
    ] = Field(default_factory=list)
    max_tokens: TokenLimit | None = None
    max_completion_tokens: TokenLimit | None = None
    logprobs: bool = False
    top_logprobs: TopLogprobs = 0
    reasoning_effort: str | None = None
    reasoning: Annotated[ChatReasoning, _switch_as("enabled", True, False)] = Field(
        default_factory=ChatReasoning
    )
    thinking: Annotated[ChatThinking | None, _switch_as("type", "enabled", "disabled")] = None
    include_reasoning: bool = True
    continue_final_message: bool = False
    add_generation_prompt: bool = True
