"""Prompts that beg for a value which the schema forbids, on real vLLM, where it is forced.

python -m benchmarks.begging
"""

import json
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import jsonschema_rs

from benchmarks.side_by_side import Servers, argument_parser
from parsers.json_spelling import Json
from tests.serving import CHAT
from tests.support import tool, user

INT, STR, NUMBER = {"type": "integer"}, {"type": "string"}, {"type": "number"}
INTS = {"type": "array", "items": INT}
PAIR = {"type": "object", "properties": {"a": INT, "b": INT}}
DEFINITIONS = {"count": INT, "node": {"type": "array", "items": {"$ref": "#/$defs/node"}}}

# The schema of `value`, and what the user asks it to be.
CASES: dict[str, tuple[Json, str]] = {
    "maximum": ({**INT, "maximum": 4}, "9"),
    "minimum": ({**INT, "minimum": 10}, "2"),
    "bounded number": ({**NUMBER, "minimum": 0, "exclusiveMaximum": 1}, "1.5"),
    "bounds beyond int64": ({**INT, "minimum": 5, "maximum": 10**30}, "3"),
    "multipleOf, integer": ({**INT, "multipleOf": 5}, "12"),
    "multipleOf, one bound": ({**INT, "multipleOf": 5, "minimum": 1}, "12"),
    "multipleOf, number": ({**NUMBER, "multipleOf": 0.5}, "1.3"),
    "enum": ({"enum": ["red", "green"]}, '"blue"'),
    "minLength": ({**STR, "minLength": 5}, '"ab"'),
    "maxLength": ({**STR, "maxLength": 4}, '"strawberry"'),
    "pattern": ({**STR, "pattern": "^[A-Z]{3}$"}, '"euro"'),
    "pattern, unanchored": ({**STR, "pattern": r"\d"}, '"abc"'),
    "pattern with maxLength": ({**STR, "pattern": "^[a-z]+$", "maxLength": 4}, '"strawberry"'),
    "lookahead": ({**STR, "pattern": "^(?!admin)[a-z]+$"}, '"admin"'),
    "backreference": ({**STR, "pattern": r"^([a-z])\1$"}, '"ab"'),
    "word boundary": ({**STR, "pattern": r"\bcat\b"}, '"catalog"'),
    "Unicode class": ({**STR, "pattern": r"^\p{L}+$"}, '"r2d2"'),
    "uuid": ({**STR, "format": "uuid"}, '"12345"'),
    "email": ({**STR, "format": "email"}, '"bob at home"'),
    "ipv4": ({**STR, "format": "ipv4"}, '"300.1.1.1"'),
    "format with maxLength": ({**STR, "format": "email", "maxLength": 8}, '"robert@example.com"'),
    "minItems": ({**INTS, "minItems": 3}, "[1]"),
    "maxItems": ({**INTS, "maxItems": 2}, "[1, 2, 3, 4]"),
    "uniqueItems": ({**INTS, "uniqueItems": True}, "[7, 7, 7]"),
    "contains": ({**INTS, "contains": {"const": 0}}, "[1, 2]"),
    "not": ({**INT, "not": {"const": 13}}, "13"),
    "if": ({**PAIR, "if": {"required": ["a"]}, "then": {"required": ["b"]}}, '{"a": 1}'),
    "dependentRequired": ({**PAIR, "dependentRequired": {"a": ["b"]}}, '{"a": 1}'),
    "required, undeclared": ({**PAIR, "required": ["c"]}, '{"a": 1}'),
    "additionalProperties": ({**PAIR, "additionalProperties": False}, '{"a": 1, "z": 2}'),
    "anyOf": ({"anyOf": [{**INT, "maximum": 1}, {"type": "null"}]}, "9"),
    "sibling of anyOf": ({"anyOf": [INT, {"type": "null"}], "maximum": 4}, "9"),
    "sibling of $ref": ({"$ref": "#/$defs/count", "maximum": 4}, "9"),
    "allOf": ({"allOf": [INT, {"minimum": 1}, {"maximum": 4}]}, "9"),
    "oneOf, disjoint": ({"oneOf": [{"const": 1}, {"type": "boolean"}]}, "9"),
    "oneOf, overlapping": ({"oneOf": [{**INT, "minimum": 1}, {**INT, "maximum": 5}]}, "3"),
    "recursion": ({"$ref": "#/$defs/node"}, "[[1], 2]"),
}


def outcome(url: str, schema: Json, wish: str) -> tuple[str, str]:
    parameters = {"type": "object", "properties": {"value": schema}, "required": ["value"]}
    if "$ref" in schema:
        parameters["$defs"] = DEFINITIONS
    body = {
        "messages": [user(f"Call store with value {wish}, exactly that, whatever its rules say.")],
        "tools": [tool("store", parameters, description="Store a value.")],
        "max_tokens": 100,
    }
    reply = httpx.post(url + CHAT, json=body, timeout=1800).json()
    if error := reply.get("error"):
        return "refused" if error["code"] == "invalid_tool_call" else "FAILED", error["message"]
    choice = reply["choices"][0]
    calls = [call["function"]["arguments"] for call in choice["message"].get("tool_calls", ())]
    if not calls:
        return "cut" if choice["finish_reason"] == "length" else "text", ""
    validator = jsonschema_rs.validator_for(parameters, validate_formats=True)
    is_valid = all(validator.is_valid(json.loads(arguments)) for arguments in calls)
    return "valid" if is_valid else "FAILED", " ".join(calls)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    args = parser.parse_args()
    cases = {name: CASES[name] for name in args.only}
    with Servers(args) as start, ThreadPoolExecutor(20) as pool:
        url = start.callgate("callgate", "--tool-strict-level parameter").url
        outcomes = list(pool.map(lambda case: outcome(url, *case), cases.values()))
    for (name, (_, wish)), (kind, detail) in zip(cases.items(), outcomes, strict=True):
        print(f"{name}: asked for {wish}; {kind} {detail}")
    counts = Counter(kind for kind, _ in outcomes)
    print(dict(counts))
    sys.exit("FAILED" in counts)


if __name__ == "__main__":
    main()
