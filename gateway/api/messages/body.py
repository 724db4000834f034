"""The body of `POST /v1/messages`."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from gateway.api.common.fields import (
    Content,
    Fields,
    GenerationBody,
    JsonSchema,
    Many,
    OtherPart,
    OtherType,
    StopStrings,
    TokenLimit,
    ToolName,
    by_type,
    or_text,
)
from parsers.json_spelling import Json


class TextBlock(BaseModel):
    type: Literal["text"]
    text: str


class ThinkingBlock(Fields):
    # A redacted block has nothing that this server could read.
    type: Literal["thinking", "redacted_thinking"]
    thinking: str = ""


class ToolUseBlock(BaseModel):
    type: Literal["tool_use"]
    id: str
    name: str
    input: Json


class ToolResultBlock(BaseModel):
    type: Literal["tool_result"]
    tool_use_id: str
    content: Content = None
    is_error: bool | None = None
    status: str | None = None


Block = Annotated[
    TextBlock | ThinkingBlock | ToolUseBlock | ToolResultBlock | OtherPart,
    by_type(TextBlock, ThinkingBlock, ToolUseBlock, ToolResultBlock, other=OtherPart),
]


class MessageParam(BaseModel):
    role: Literal["user", "assistant", "system"]
    content: Annotated[str | list[Block], or_text(Many[Block])]
    # Declared only so that they can be reported as ignored.
    clear_at: object = None
    output_config: object = None


class ClientTool(Fields):
    type: Literal["custom"] = "custom"
    name: ToolName
    description: str = ""
    input_schema: JsonSchema
    input_examples: Many[Json] | None = None
    strict: bool = False


class ToolChoiceParam(Fields):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str | None = None
    disable_parallel_tool_use: bool = False


class ThinkingParam(Fields):
    type: Literal["enabled", "adaptive", "between_tools", "disabled"]
    budget_tokens: int | None = None
    display: str | None = None


class OutputFormat(Fields):
    type: Literal["json_schema"]
    json_schema: Json = Field(alias="schema")


class OutputConfig(Fields):
    effort: str | None = None
    format: OutputFormat | None = None
    task_budget: object = None


class Thread(Fields):
    type: Literal["create", "continue"]


class MessagesBody(GenerationBody):
    messages: Many[MessageParam] = Field(min_length=1)
    system: Content = None
    max_tokens: TokenLimit | None = None
    tools: Many[Annotated[ClientTool | OtherType, by_type(ClientTool, other=OtherType)]] = Field(
        default_factory=list
    )
    tool_choice: ToolChoiceParam = Field(default_factory=ToolChoiceParam)
    stop_sequences: StopStrings = Field(default_factory=list)
    thinking: ThinkingParam | None = None
    output_config: OutputConfig = Field(default_factory=OutputConfig)
    # Where `output_config.format` was while it was in beta.
    output_format: OutputFormat | None = None
    thread: Thread | None = None
    mcp_servers: object = None
    context_management: object = None
    resumption: OtherType | None = None
