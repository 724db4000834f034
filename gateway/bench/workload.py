"""What is asked of the servers, and the request body for a case."""

import secrets
from dataclasses import dataclass
from typing import Literal

from gateway.bench.cases import Case
from parsers.json_spelling import Json

# "chat" sends no tools at all.
ToolChoice = Literal["auto", "required", "named", "chat"]
Cache = Literal["cold", "cached", "as-is"]


@dataclass(frozen=True)
class Workload:
    tool_choice: ToolChoice = "auto"
    strict: bool = False
    stream: bool = False
    max_tokens: int = 256
    cache: Cache = "as-is"
    concurrency: int = 1
    # How many cases a server gets before the next has its turn. None means `concurrency`.
    batch: int | None = None
    timeout: float = 600


def request_body(case: Case, workload: Workload) -> Json:
    """All but the model's name. A cold body differs each time, so build one for all servers."""
    body: Json = {
        "messages": _behind_nonce(case.messages) if workload.cache == "cold" else case.messages,
        "temperature": 0,
        "max_tokens": workload.max_tokens,
    }
    if workload.stream:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    if workload.tool_choice != "chat" and case.functions:
        strict = {"strict": True} if workload.strict else {}
        functions = case.functions.values()
        body["tools"] = [{"type": "function", "function": f | strict} for f in functions]
        body["tool_choice"] = workload.tool_choice
    if workload.tool_choice == "named" and case.functions:
        body["tool_choice"] = {"type": "function", "function": {"name": _named(case)}}
    return body


def can_be_right(case: Case, workload: Workload) -> bool:
    """Whether the request leaves room for the expected answer."""
    if case.expected is None:
        return False
    match workload.tool_choice:
        case "auto":
            return True
        case "required":
            return bool(case.expected)
        case "named":
            return len(case.expected) == 1
        case "chat":
            return False


def _named(case: Case) -> str:
    return case.expected[0].name if case.expected else next(iter(case.functions))


def _behind_nonce(messages: list[Json]) -> list[Json]:
    """Not seeded: a server may still hold the prompts of an earlier run."""
    nonce = f"Request {secrets.randbelow(10**12):012}."
    first, *rest = messages
    if first["role"] == "system" and isinstance(first.get("content"), str):
        return [first | {"content": f"{nonce}\n{first['content']}"}, *rest]
    return [{"role": "system", "content": nonce}, *messages]
