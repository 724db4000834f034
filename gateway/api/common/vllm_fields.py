"""The fields that vLLM adds to Completions and Chat Completions.

In `structured_outputs`, a choice or a regular expression becomes the schema of a JSON string, so
that it is compiled within the same limits and checked in the same way. The client gets the string
without its quotes.
"""

import json
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from gateway.api.common.fields import Fields, GenerationBody, Many
from gateway.api.common.unsupported import unsupported
from gateway.errors import RequestError
from gateway.output import Step, Usage
from gateway.request import AnswerFormat
from parsers.events import Text
from parsers.json_spelling import STRING_RUN, Json

_Steps = AsyncGenerator[Step | Usage, None]


def _decoded(schema: object) -> object:
    try:
        return json.loads(schema) if isinstance(schema, str) else schema
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


class StructuredOutputs(Fields):
    json_schema: Annotated[Json, BeforeValidator(_decoded)] | None = Field(None, alias="json")
    json_object: bool = False
    choice: Annotated[Many[str], Field(min_length=1)] | None = None
    regex: str | None = None
    # Declared only so that they can be refused.
    grammar: Any = None
    structural_tag: Any = None

    @property
    def is_text(self) -> bool:
        return self.choice is not None or self.regex is not None

    def to_format(self) -> AnswerFormat:
        if self.grammar or self.structural_tag:
            raise unsupported(
                f"structured_outputs.{'grammar' if self.grammar else 'structural_tag'}"
            )
        schemas = (
            self.json_schema,
            {"type": "object"} if self.json_object else None,
            self.choice and {"type": "string", "enum": self.choice},
            None if self.regex is None else {"type": "string", "pattern": f"^(?:{self.regex})$"},
        )
        match [schema for schema in schemas if schema is not None]:
            case [dict(schema)]:
                return AnswerFormat(schema, strict=self.is_text)
        message = "structured_outputs takes exactly one of json, json_object, choice and regex."
        raise RequestError(message, param="structured_outputs")


class VllmBody(GenerationBody):
    skip_special_tokens: bool = True
    return_token_ids: bool = False
    kv_transfer_params: Json | None = None
    structured_outputs: StructuredOutputs | None = None

    def sampling(self, max_tokens: int | None, logprobs: int | None = None) -> Json:
        transfer = (
            {"kv_transfer_params": self.kv_transfer_params} if self.kv_transfer_params else {}
        )
        return super().sampling(max_tokens, logprobs) | transfer

    def answer_format(self, response_format: AnswerFormat | None) -> AnswerFormat | None:
        if self.structured_outputs and response_format:
            message = "Send response_format or structured_outputs, not both."
            raise RequestError(message, param="structured_outputs")
        return self.structured_outputs.to_format() if self.structured_outputs else response_format

    def as_asked(self, steps: _Steps) -> _Steps:
        is_quoted = self.structured_outputs and self.structured_outputs.is_text
        return _unquoted(steps) if is_quoted else steps


async def _unquoted(steps: _Steps) -> _Steps:
    """Each choice's text comes with its last step. Of a cut string, that is what there is."""
    texts: defaultdict[int, list[str]] = defaultdict(list)
    async with aclosing(steps):
        async for step in steps:
            if isinstance(step, Step):
                texts[step.choice] += (e.text for e in step.events if isinstance(e, Text))
                step.events = [event for event in step.events if not isinstance(event, Text)]
                inside = "".join(texts[step.choice]).lstrip()[1:] if step.finish else ""
                if (run := STRING_RUN.match(inside)) and run[0]:
                    text = json.loads(f'"{run[0]}"').encode(errors="replace").decode()
                    step.events.append(Text(text))
            yield step
