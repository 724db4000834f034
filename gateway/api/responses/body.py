"""The body of `POST /v1/responses`. Its items are also the form in which turns are stored."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, Field

from gateway.api.common.fields import (
    FAIL_FAST,
    Content,
    Fields,
    GenerationBody,
    Many,
    OtherPart,
    OtherType,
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
from gateway.request import Tool

# OpenAI's limits.
Metadata = Annotated[
    dict[Annotated[str, Field(max_length=64)], Annotated[str, Field(max_length=512)]],
    Field(max_length=16),
    FAIL_FAST,
]


class FunctionTool(FunctionDefinition):
    type: Literal["function"] = "function"


class GrammarFormat(GrammarDefinition):
    type: Literal["grammar"]


class CustomTool(Fields):
    type: Literal["custom"]
    name: ToolName
    description: str = ""
    format: Annotated[FreeText | GrammarFormat, by_type(FreeText, GrammarFormat)] = Field(
        default_factory=FreeText
    )

    def to_tool(self) -> Tool:
        return Tool(self.name, self.description, custom=self.format.to_input())


class Namespace(Fields):
    type: Literal["namespace"]
    name: ToolName
    description: str = ""
    tools: Many[Annotated[FunctionTool | CustomTool, by_type(FunctionTool, CustomTool)]]


AnyTool = Annotated[
    FunctionTool | CustomTool | Namespace | OtherType,
    by_type(FunctionTool, CustomTool, Namespace, other=OtherType),
]


class MessageItem(Fields):
    type: Literal["message"] = "message"
    role: Literal["system", "developer", "user", "assistant"]
    content: Content


class FunctionCallItem(BaseModel):
    type: Literal["function_call"]
    call_id: str
    name: str
    namespace: str | None = None
    arguments: str | None = None


class CustomCallItem(BaseModel):
    type: Literal["custom_tool_call"]
    call_id: str
    name: str
    namespace: str | None = None
    input: str


class ResultItem(BaseModel):
    type: Literal["function_call_output", "custom_tool_call_output"]
    call_id: str | None = None
    output: Content = None


class ReasoningItem(BaseModel):
    type: Literal["reasoning"]
    content: Content = None
    summary: Content = None


class ToolsItem(BaseModel):
    type: Literal["additional_tools", "tool_search_output"]
    tools: Many[AnyTool]


class ItemReference(BaseModel):
    type: Literal["item_reference"]
    id: str


AnyItem = (
    MessageItem
    | FunctionCallItem
    | CustomCallItem
    | ResultItem
    | ReasoningItem
    | ToolsItem
    | ItemReference
)
Item = Annotated[AnyItem | OtherPart, by_type(*get_args(AnyItem), other=OtherPart)]


class SchemaAnswer(AnswerSchema):
    type: Literal["json_schema"]


class TextOptions(Fields):
    format: Annotated[PlainAnswer | SchemaAnswer, by_type(PlainAnswer, SchemaAnswer)] = Field(
        default_factory=PlainAnswer
    )


class ReasoningOptions(Fields):
    effort: str | None = None
    context: str | None = None
    mode: str | None = None


def _text_as_items(input: object) -> object:
    return [{"role": "user", "content": input}] if isinstance(input, str) else input


class ResponsesBody(GenerationBody):
    input: Annotated[
        Many[Item], BeforeValidator(_text_as_items, json_schema_input_type=str | list[Item])
    ] = Field(default_factory=list)
    instructions: str | None = None
    previous_response_id: str | None = None
    store: bool = True
    tools: Many[AnyTool] = Field(default_factory=list)
    tool_choice: Any = Field(
        default="auto", description='"auto", "required", "none", a named tool or `allowed_tools`.'
    )
    parallel_tool_calls: bool = True
    text: TextOptions = Field(default_factory=TextOptions)
    reasoning: ReasoningOptions = Field(default_factory=ReasoningOptions)
    max_output_tokens: TokenLimit | None = None
    include: Many[str] = Field(default_factory=list)
    top_logprobs: TopLogprobs = 0
    metadata: Metadata = Field(default_factory=dict)
    truncation: Literal["auto", "disabled"] = "disabled"
    context_management: object = None
