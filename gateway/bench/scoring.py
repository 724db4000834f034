"""The verdict on one reply."""

import json
import re
from dataclasses import dataclass
from typing import Any

import jsonschema_rs

from gateway.bench.accuracy import is_right
from gateway.bench.cases import Case
from gateway.bench.client import Reply
from gateway.bench.workload import Workload, can_be_right
from gateway.errors import StartupError

# By their looks, since the server may run a format that we lack.
_MARKUP = re.compile(
    r"<[|｜]|[|｜]>|\[(TOOL_CALLS|ARGS|/?THINK)\]"
    r"|</?[\w:|]*(tool_call|TOOLCALL|function|think|arg_key|parameter=|ctrl\d)[^<>\s]*>"
)


@dataclass(frozen=True)
class Score:
    # None where the request rules out the expected answer.
    correct: bool | None
    # None where there is no call.
    valid: bool | None
    leaked: bool


def score(case: Case, reply: Reply, workload: Workload) -> Score:
    calls = [(call.name, _decoded(call.arguments)) for call in reply.calls]
    return Score(
        not reply.error and is_right(case, calls) if can_be_right(case, workload) else None,
        all(is_valid_call(case, *call) for call in calls) if calls else None,
        _has_markup(case, reply.content),
    )


def same_output(one: Reply, other: Reply) -> bool:
    """Apart from white space around the text and within the JSON, which servers rewrite."""
    return not one.error and not other.error and _output(one) == _output(other)


def _output(reply: Reply) -> tuple[str, str, str]:
    calls = json.dumps([(call.name, _decoded(call.arguments)) for call in reply.calls])
    return reply.content.strip(), reply.reasoning.strip(), calls


def _decoded(arguments: str) -> Any:
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def is_valid_call(case: Case, name: str, arguments: Any) -> bool:
    if name not in case.functions:
        return False
    schema = case.functions[name].get("parameters") or {}
    try:
        validator = jsonschema_rs.validator_for(schema, offline=True)
    except ValueError as error:
        # Real clients send such schemas, and servers take them.
        if case.expected is None:
            return isinstance(arguments, dict)
        raise StartupError(f"{case.id}: the schema of {name} is not valid: {error}") from error
    try:
        return validator.is_valid(arguments)
    except ValueError:  # Half a surrogate pair.
        return False


def _has_markup(case: Case, content: str) -> bool:
    names = "|".join(map(re.escape, case.functions)) or "(?!)"
    bare_call = rf'"(tool_)?name":\s*"({names})"|^\s*\[({names})\('
    return bool(_MARKUP.search(content) or re.search(bare_call, content))
