"""The one request type, into which each API translates its body."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from gateway.images.picture import Picture
from parsers.shapes import CUSTOM_KEY

Api = Literal["chat_completions", "responses", "messages", "completions"]
Role = Literal["system", "user", "assistant", "tool"]


@dataclass(frozen=True)
class CustomInput:
    """What a custom tool takes in place of arguments: free text, or text that fits a grammar."""

    syntax: Literal["text", "regex", "lark"] = "text"
    definition: str = ""

    @property
    def schema(self) -> dict[str, Any]:
        text = {"type": "string", "description": "The raw input."}
        if self.syntax == "regex":
            text["pattern"] = f"^(?:{self.definition})$"
        elif self.syntax == "lark":
            text["description"] = f"The raw input, in this Lark grammar:\n{self.definition}"
        return {"type": "object", "properties": {CUSTOM_KEY: text}, "required": [CUSTOM_KEY]}


@dataclass(frozen=True)
class Tool:
    name: str
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    strict: bool = False
    # The calls of a custom tool carry its raw input where others carry JSON.
    custom: CustomInput | None = None

    @property
    def schema(self) -> dict[str, Any]:
        """Absent or empty parameters mean no arguments, in the prompt and the grammar alike."""
        if self.custom:
            return self.custom.schema
        return self.parameters or {"type": "object", "properties": {}}


@dataclass(frozen=True)
class ToolChoice:
    mode: Literal["auto", "required", "named", "none"] = "auto"
    # The named function or the `allowed_tools` subset. None stands for every tool.
    names: tuple[str, ...] | None = None


@dataclass(frozen=True)
class StandIn:
    """A part of a message, such as an image, in whose place the model gets text of ours."""

    type: str
    field: str
    # Where an image is, and why it could not be used.
    url: str = dataclasses.field(default="", repr=False, compare=False)
    problem: str = ""


# A long history has thousands of these two, and freezing would double what they cost.
@dataclass(slots=True)
class PastCall:
    id: str
    name: str
    arguments: str
    # If so, `arguments` is the raw input of a custom tool.
    custom: bool = False


@dataclass(slots=True)
class Message:
    role: Role
    content: str
    name: str | None = None
    calls: tuple[PastCall, ...] = ()
    # In a tool result: the id of the call that it answers.
    call_id: str | None = None
    is_error: bool = False
    reasoning: str = ""
    stand_ins: tuple[StandIn, ...] = ()


@dataclass(frozen=True)
class AnswerFormat:
    """The schema that a text answer must fit. The model stays free to call tools instead."""

    schema: dict[str, Any]
    strict: bool = False


@dataclass(frozen=True)
class Request:
    api: Api
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice = field(default_factory=ToolChoice)
    parallel_calls: bool = True
    answer_format: AnswerFormat | None = None
    # The served name that the client asked for.
    model: str = ""
    stream: bool = False
    choices: int = 1
    stop: tuple[str, ...] = ()
    # The `Sampling` fields that the client set; the checkpoint's defaults fill in the rest.
    sampling: Mapping[str, Any] = field(default_factory=dict)
    template_kwargs: Mapping[str, Any] = field(default_factory=dict)
    # After this many tokens, the reasoning is closed for the model.
    reasoning_budget: int | None = None
    # Whether the model goes on with a last message that is its own, or else takes a new turn.
    continues: bool = False
    # Whether the oldest messages are dropped from a prompt that is too long.
    truncates: bool = False
    # What it then counts for each image, once the engine has told.
    tokens_an_image: int = 0
    keeps_special_tokens: bool = False
    # Those that the messages have marks for.
    images: tuple[Picture, ...] = ()
    # What the client is to be told that it does not get.
    ignored: tuple[str, ...] = ()

    @property
    def prefill(self) -> Message | None:
        """The message that the model goes on with."""
        last = self.messages[-1]
        is_open = self.continues and last.role == "assistant" and last.content and not last.calls
        return last if is_open else None

    @property
    def past_calls(self) -> int:
        return sum(len(message.calls) for message in self.messages)
