"""What OpenAI's two APIs spell alike."""

from typing import Literal

from pydantic import Field

from gateway.api.common.fields import Fields, JsonSchema, ToolName
from gateway.output import TokenLogprob
from gateway.request import AnswerFormat, CustomInput, Tool
from parsers.json_spelling import Json

# JSON has no infinity, and this is what OpenAI reports for an impossible token.
_LOWEST_LOGPROB = -9999.0


class FunctionDefinition(Fields):
    name: ToolName
    description: str = ""
    parameters: JsonSchema = Field(default_factory=dict)
    strict: bool = False

    def to_tool(self) -> Tool:
        return Tool(self.name, self.description, self.parameters, self.strict)


class FreeText(Fields):
    type: Literal["text"] = "text"

    def to_input(self) -> CustomInput:
        return CustomInput()


class GrammarDefinition(Fields):
    syntax: Literal["regex", "lark"]
    definition: str

    def to_input(self) -> CustomInput:
        return CustomInput(self.syntax, self.definition)


class AnswerSchema(Fields):
    name: str = "answer"
    description: str = ""
    json_schema: Json = Field(alias="schema")
    strict: bool = False

    def to_format(self) -> AnswerFormat:
        described = {"description": self.description} if self.description else {}
        return AnswerFormat(described | self.json_schema, self.strict)


class PlainAnswer(Fields):
    type: Literal["text", "json_object"] = "text"

    def to_format(self) -> AnswerFormat | None:
        return AnswerFormat({"type": "object"}) if self.type == "json_object" else None


def token_logprobs(entries: list[TokenLogprob]) -> list[Json]:
    return [{**_token(entry), "top_logprobs": list(map(_token, entry.top))} for entry in entries]


def _token(entry: TokenLogprob) -> Json:
    return {
        "token": entry.token.decode(errors="replace"),
        "logprob": max(entry.logprob, _LOWEST_LOGPROB),
        "bytes": list(entry.token),
    }
