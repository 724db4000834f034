"""The functions of a turn and the way to spell their calls, as JSON for a `Brief`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from threading import Lock

from cachetools import LRUCache, cached
from pydantic import TypeAdapter

from gateway.drafting.calls.outline import Slot, outline
from gateway.drafting.calls.punctuation import Punctuation, punctuation_of
from gateway.request import Tool
from grammars.schema.checked import Schema
from grammars.schema.normalise import parameters_shape
from parsers.description import Spelling

_CACHED_CHARACTERS = 8_000_000
_DESCRIPTION_CHARACTERS = 200
# The engine reads a schema between two steps, so it gets none that takes over a few milliseconds.
_MAX_STEPS, _MAX_BYTES = 500, 2**16


@dataclass(frozen=True)
class Function:
    name: str
    description: str
    # Left as JSON, since few of the functions are called.
    parameters: str

    @cached_property
    def slot(self) -> Slot:
        schema = json.loads(self.parameters)
        return outline(parameters_shape(schema).shape, schema)


@dataclass(frozen=True)
class Toolkit:
    punctuation: Punctuation
    functions: tuple[Function, ...]


_TOOLKIT = TypeAdapter(Toolkit)


@lru_cache(maxsize=32)
def read_toolkit(text: str) -> Toolkit:
    return _TOOLKIT.validate_json(text)


@cached(
    LRUCache(_CACHED_CHARACTERS, getsizeof=lambda text: 2 * len(text) + 500),
    key=lambda spelling, tools, schemas: (
        spelling,
        *(
            (t.name, t.description[:_DESCRIPTION_CHARACTERS], schemas[t.name].identity)
            for t in tools
        ),
    ),
    lock=Lock(),
)
def write_toolkit(spelling: Spelling, tools: Sequence[Tool], schemas: Mapping[str, Schema]) -> str:
    functions = tuple(_function(tool, schemas[tool.name]) for tool in tools)
    return _TOOLKIT.dump_json(Toolkit(punctuation_of(spelling), functions)).decode()


def _function(tool: Tool, schema: Schema) -> Function:
    is_quick = schema.normalised.steps <= _MAX_STEPS and schema.size <= _MAX_BYTES
    description = tool.description[:_DESCRIPTION_CHARACTERS]
    return Function(tool.name, description, schema.text if is_quick else "{}")
