"""Tools' schemas for a template that writes them in a notation of its own, and skips the rest.

Gemma 4's and gpt-oss's show a `$ref` or an `anyOf` as an empty type. Such keywords are replaced by
plainer ones. Then the tool is rendered on trial, and what still does not show is put in words.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import pydantic_core

from gateway.errors import RequestError
from gateway.prompt import wording
from gateway.prompt.template import ChatTemplate
from grammars.schema.references import References
from grammars.schema.walk import InvalidSchema, OversizedSchema, Part
from parsers.json_spelling import Json

_UNIONS = ("anyOf", "oneOf")
_DEFINITIONS = ("$defs", "definitions")
_NESTED = ("items", "prefixItems", "additionalProperties", "allOf", *_UNIONS)
# References can double a schema at every level.
_MAX_INLINED = 200
# In steps of the pointers on the way, which keeps the recursion within Python's limit.
_MAX_DEPTH = 60
_CACHED_TOOL_BYTES = 2**15
# Digits pass unchanged through whatever filters a template applies.
_MARK = "7305918246"


def fitted(function: Json, template: ChatTemplate) -> Json:
    """The result may be shared between requests."""
    document = pydantic_core.to_json(function)
    if len(document) > _CACHED_TOOL_BYTES:
        return _fitted(function, template)
    return _cached(document, template)


def hidden_parameters(function: Json, template: ChatTemplate) -> list[str | None]:
    """Those of which the template hides a name or a choice. None is the rest of the schema."""
    marks, schema, marked = _Marks(), function["parameters"], {}
    spans: dict[str | None, list[str]] = {}
    for name, parameter in _properties(schema).items():
        first = len(marks.made)
        marked[marks.new()] = marks.put_in(parameter)
        spans[name] = marks.made[first:]
    first = len(marks.made)
    schema = marks.put_in(schema | {"properties": {}, "required": []}) | {"properties": marked}
    spans[None] = marks.made[first:]
    tool = {"type": "function", "function": function | {"parameters": schema}}
    try:
        text = template.text_of(template.render([{"role": "user", "content": "Hi."}], [tool], {}))
    except RequestError:
        return [name for name, made in spans.items() if made]
    shown = {_MARK + rest[:7] for rest in text.split(_MARK)[1:]}
    return [name for name, made in spans.items() if not shown.issuperset(made)]


@lru_cache(maxsize=2048)
def _cached(document: bytes, template: ChatTemplate) -> Json:
    return _fitted(pydantic_core.from_json(document), template)


def _fitted(function: Json, template: ChatTemplate) -> Json:
    if not hidden_parameters(function, template):
        return function
    schema = _Simplifier(function["parameters"]).whole()
    function = function | {"parameters": schema}
    if not (hidden := hidden_parameters(function, template)):
        return function
    if None in hidden or not _shows_descriptions(template):
        return _described(function, schema)
    parameters = {
        name: _described(parameter, parameter)
        if name in hidden and isinstance(parameter, dict)
        else parameter
        for name, parameter in _properties(schema).items()
    }
    return function | {"parameters": schema | {"properties": parameters}}


@lru_cache
def _shows_descriptions(template: ChatTemplate) -> bool:
    parameters = {"type": "object", "properties": {"a": {"type": "string", "description": _MARK}}}
    function = {"name": "f", "description": "F.", "parameters": parameters | {"required": []}}
    tools: list[Json] = [{"type": "function", "function": function}]
    rendered = template.render([{"role": "user", "content": "Hi."}], tools, {})
    return _MARK in template.text_of(rendered)


def _described(holder: Json, schema: Json) -> Json:
    bare = {key: value for key, value in schema.items() if key != "description"}
    return holder | {"description": wording.with_schema(holder.get("description"), bare)}


def _properties(schema: Json) -> Json:
    return found if isinstance(found := schema.get("properties"), dict) else {}


class _Marks:
    """Puts a text that occurs nowhere else in place of each name and each choice."""

    def __init__(self) -> None:
        self.made: list[str] = []

    def new(self) -> str:
        self.made.append(f"{_MARK}{len(self.made):07}")
        return self.made[-1]

    def put_in(self, schema: Any) -> Any:
        if isinstance(schema, list):
            return list(map(self.put_in, schema))
        if not isinstance(schema, dict):
            return schema
        marked = schema | {key: self.put_in(schema[key]) for key in _NESTED if key in schema}
        if parameters := _properties(schema):
            marked["properties"] = {self.new(): self.put_in(p) for p in parameters.values()}
        if "enum" in schema:
            marked["enum"] = [self.new()]
        marked |= {key: self.new() for key in ("$ref", "const") if key in schema}
        for key in _DEFINITIONS:
            if isinstance(defined := schema.get(key), dict):
                marked[key] = {name: self.put_in(one) for name, one in defined.items()}
        for key in _UNIONS:
            if isinstance(marked.get(key), list):
                marked[key].append({"type": "string", "enum": [self.new()]})
        return marked


class _Simplifier:
    """It changes only what the model reads. Calls are checked against the client's own schema."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._references = References(root)
        self._inlined = 0
        self._needs_definitions = False

    def whole(self) -> Json:
        schema: Json = self._plain(Part("#", self._root), ("#",))
        if self._needs_definitions:
            return schema
        return {key: value for key, value in schema.items() if key not in _DEFINITIONS}

    def _plain(self, part: Part, within: tuple[str, ...]) -> Any:
        if isinstance(part.schema, list):
            return [self._plain(part.child(at), within) for at in range(len(part.schema))]
        if not isinstance(part.schema, dict):
            return part.schema
        schema = dict(part.schema)
        schema |= {key: self._plain(part.child(key), within) for key in _NESTED if key in schema}
        if names := _properties(schema):
            children = (self._plain(part.child("properties", name), within) for name in names)
            schema["properties"] = dict(zip(names, children, strict=True))
        if isinstance(schema.get("$ref"), str):
            schema = self._inlining(schema, part, within)
        if isinstance(schema.get("allOf"), list):
            for member in schema.pop("allOf"):
                schema = _merged(member, schema)
        for key in _UNIONS:
            if isinstance(schema.get(key), list):
                schema = _without_union(schema, key)
        return _typed(schema)

    def _inlining(self, schema: Json, part: Part, within: tuple[str, ...]) -> Json:
        try:
            target = self._references.target(part)
        except (InvalidSchema, OversizedSchema, ValueError):
            return schema
        depth = sum(path.count("/") for path in (*within, part.path))
        if target.path in within or self._inlined >= _MAX_INLINED or depth > _MAX_DEPTH:
            self._needs_definitions = True
            return schema
        self._inlined += 1
        del schema["$ref"]
        return _merged(self._plain(target, (*within, part.path, target.path)), schema)


def _merged(base: Any, own: Json) -> Json:
    if not isinstance(base, dict):
        return own
    merged = base | own
    if _properties(base) and _properties(own):
        merged["properties"] = _properties(base) | _properties(own)
    if isinstance(base.get("required"), list) and isinstance(own.get("required"), list):
        merged["required"] = [
            *base["required"],
            *(n for n in own["required"] if n not in base["required"]),
        ]
    return merged


def _without_union(schema: Json, key: str) -> Json:
    """Null beside one other branch, or a choice among constants. Any other union stays."""
    rest = {name: value for name, value in schema.items() if name != key}
    branches = [b for b in schema[key] if isinstance(b, dict) and b.get("type") != "null"]
    if len(branches) < len(schema[key]):
        rest["nullable"] = True
    if len(branches) == 1:
        return _merged(branches[0], rest)
    if branches and all(
        isinstance(b.get("enum"), list) and "description" not in b for b in branches
    ):
        return rest | {"enum": [choice for branch in branches for choice in branch["enum"]]}
    return schema


def _typed(schema: Json) -> Json:
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if isinstance(types := schema.get("type"), list) and len(types) == 2 and "null" in types:
        return schema | {"type": types[types[0] == "null"], "nullable": True}
    return schema if "type" in schema else schema | dict(_implied_type(schema))


def _implied_type(schema: Json) -> Iterator[tuple[str, str]]:
    choices = schema.get("enum")
    if "properties" in schema:
        yield "type", "object"
    elif "items" in schema:
        yield "type", "array"
    elif isinstance(choices, list) and all(isinstance(choice, str) for choice in choices):
        yield "type", "string"
