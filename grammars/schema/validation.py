"""Validators, and what they find wrong with a value."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import jsonschema_rs
import pydantic_core
from jsonschema_rs import ValidationError, Validator

from grammars.schema.walk import InvalidSchema, Part
from grammars.string_formats import FORMAT_PATTERNS
from parsers.json_spelling import Json

_MESSAGE_CHARACTERS = 300
# A dozen characters, such as `\p{L}{1,255}`, can compile to megabytes.
_MAX_PATTERN_BYTES = 32 * 2**20
# What no further member or item can put right.
_LASTING = ("type", "additionalProperties", "maxItems")
_UNHELD_FORMATS = (
    *("uri", "uri-reference", "uri-template", "iri", "iri-reference", "idn-email", "idn-hostname"),
    *("json-pointer", "relative-json-pointer", "regex"),
)
is_pattern = jsonschema_rs.validator_for({"format": "regex"}, validate_formats=True).is_valid
_is_email = jsonschema_rs.validator_for({"format": "email"}, validate_formats=True).is_valid


def _is_hostname(text: str) -> bool:
    """By RFC 1123. The library's check also refuses `my--host`, as a misspelt Punycode label."""
    is_short = len(text) <= 253 and max(map(len, text.split("."))) <= 63
    return is_short and re.fullmatch(FORMAT_PATTERNS["hostname"], text) is not None


def _is_address(text: str) -> bool:
    local, _, domain = text.rpartition("@")
    return bool(_is_email(f"{local}@example.com" if _is_hostname(domain) else text))


_FORMATS: dict[str, Callable[[str], bool]] = {
    **dict.fromkeys(_UNHELD_FORMATS, lambda text: True),
    "hostname": _is_hostname,
    "email": _is_address,
}
_OPTIONS: dict[str, Any] = {
    "offline": True,
    "pattern_options": jsonschema_rs.FancyRegexOptions(size_limit=_MAX_PATTERN_BYTES),
    "validate_formats": True,
    "formats": _FORMATS,
}


@dataclass(frozen=True)
class Violation:
    keyword: str
    path: str
    # It quotes the value, so it is for the model and the client, and never for the log.
    message: str = field(default="", compare=False)


def build_validator(schema: Json) -> Validator:
    try:
        return jsonschema_rs.validator_for(schema, **_OPTIONS)
    except ValidationError as error:
        # Clients send the idioms of older drafts, such as a list of `items`, with no `$schema`.
        for draft in (jsonschema_rs.Draft7Validator, jsonschema_rs.Draft4Validator):
            with suppress(ValidationError):
                return draft(schema, **_OPTIONS)
        path = Part("#", schema).child(*error.instance_path).path
        raise InvalidSchema(path, error.message) from error


def violations(validator: Validator, value: Any) -> Iterator[Violation]:
    try:
        if validator.is_valid(value):
            return
        for error in map(_most_telling, validator.iter_errors(value)):
            path = "/" + "/".join(map(str, error.instance_path))
            yield Violation(error.kind.name, path, shortened(error.message, _MESSAGE_CHARACTERS))
    except ValueError:
        yield Violation("type", "/", "a string holds half of a surrogate pair")


def has_lasting_violation(validator: Validator, beginning: str) -> bool:
    """The last container at each depth may still be open, so what it lacks does not count."""
    try:
        value = node = pydantic_core.from_json(beginning, allow_partial=True)
    except ValueError:
        return True
    open_paths: list[list[str | int]] = [[]]
    while isinstance(node, dict | list) and node:
        last = next(reversed(node)) if isinstance(node, dict) else len(node) - 1
        if isinstance(node := node[last], dict | list):
            open_paths.append([*open_paths[-1], last])
    return any(
        error.instance_path not in open_paths or error.kind.name in _LASTING
        for error in validator.iter_errors(value)
    )


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]} [...] {text[-length // 2 :]}"


def _most_telling(error: ValidationError) -> ValidationError:
    """Where only one branch of a union has the value's type, that branch's error says more."""
    branches = getattr(error.kind, "context", ())
    firsts = [branch[0] for branch in branches if branch]
    apt = [e for e in firsts if e.kind.name != "type" or e.instance_path != error.instance_path]
    return _most_telling(apt[0]) if len(apt) == 1 and len(firsts) == len(branches) else error
