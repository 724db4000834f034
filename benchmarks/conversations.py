"""A made-up agent's tools and history, of any size."""

import json
import random
from typing import Any

Json = dict[str, Any]

_WORDS = (
    *("order", "parcel", "depot", "invoice", "route", "driver", "delay", "refund", "stock"),
    *("carrier", "customs", "pallet", "weight", "address", "label", "return", "batch", "shelf"),
)


def tools(count: int, seed: int = 0) -> list[Json]:
    """The first is `get_weather`. Other seeds give the rest other schemas."""
    words = random.Random(seed)
    unit = {"type": "string", "enum": ["c", "f"]}
    made = [_tool("get_weather", "Get the weather.", {"city": {"type": "string"}, "unit": unit})]
    for number in range(1, count):
        kinds = [
            {"type": "string"},
            {"type": "integer", "minimum": 0, "maximum": words.randrange(1, 10**6)},
            {"type": "string", "enum": words.sample(_WORDS, 3)},
            {"type": "array", "items": {"type": "string"}},
        ]
        properties = {
            key: {**words.choice(kinds), "description": _text(words, 5)}
            for key in words.sample(_WORDS, 3)
        }
        made.append(_tool(f"look_up_{number}", _text(words, 10), properties))
    return made


def turn(number: int, seed: int = 0) -> list[Json]:
    """A call, its result and the next question: about 200 tokens."""
    words = random.Random(f"{seed} {number}")
    arguments = json.dumps({"city": words.choice(_WORDS), "unit": "c"})
    function = {"name": "get_weather", "arguments": arguments}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": _text(words, 130)},
        {"role": "user", "content": _text(words, 12)},
    ]


def history(turns: int, seed: int = 0) -> list[Json]:
    first = {"role": "user", "content": f"Begin job {seed}."}
    return [first, *(message for number in range(turns) for message in turn(number, seed))]


def _tool(name: str, description: str, properties: Json) -> Json:
    parameters = {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
    function = {"name": name, "description": description, "parameters": parameters, "strict": True}
    return {"type": "function", "function": function}


def _text(words: random.Random, count: int) -> str:
    return " ".join(words.choices(_WORDS, k=count)).capitalize() + "."
