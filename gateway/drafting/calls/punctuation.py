"""The fixed text of a spelling, cut up at the places where a model has a choice."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from parsers.description import (
    ArgumentSyntax,
    ElementArguments,
    GemmaArguments,
    JsonArguments,
    PythonArguments,
    Spelling,
    TaggedArguments,
    Wrapper,
)
from parsers.writer import call_frame

# Stands for a call's id in the texts of an `Envelope`.
ID = "\0"
_NAME = "?"


@dataclass(frozen=True)
class Container:
    open: str
    separator: str
    close: str
    before_key: str
    # From a key's end to its value, and what follows the value. They may name `{key}` and `{type}`.
    string: Wrapper
    other: Wrapper
    # Whether strings have JSON's escapes.
    escapes: bool


@dataclass(frozen=True)
class Envelope:
    opener: str
    section: Wrapper
    separator: str
    before_name: str
    after_name: str
    after_arguments: str
    # In a brief from anywhere, another format could ask for any amount of padding.
    id_template: Annotated[str, Field(pattern=r"^[^{}]*(\{index(:0\dd)?\})?[^{}]*$")]


@dataclass(frozen=True)
class Punctuation:
    envelope: Envelope
    arguments: Container
    objects: Container
    arrays: Container
    # Whether true, false and null are spelled as in Python.
    python: bool


def punctuation_of(spelling: Spelling) -> Punctuation:
    syntax = spelling.arguments
    is_python = isinstance(syntax, PythonArguments)
    return Punctuation(_envelope(spelling), *_containers(syntax), is_python)


def _envelope(spelling: Spelling) -> Envelope:
    id = spelling.id
    frame = call_frame(replace(spelling, id=id and replace(id, template=ID)), _NAME)
    before_name, _, after_name = frame.open.rpartition(_NAME)
    return Envelope(
        spelling.opener,
        replace(spelling.section, close=spelling.section.close + spelling.stop),
        spelling.separator,
        before_name,
        after_name,
        frame.close.removeprefix(_shared_closing(spelling.arguments)),
        id.template if id else "",
    )


def _shared_closing(syntax: ArgumentSyntax) -> str:
    """What all closing tags start with: the only sign that an element has no more children."""
    return syntax.closing.open if isinstance(syntax, ElementArguments) else ""


_OBJECTS = Container("{", ", ", "}", '"', Wrapper('": "', '"'), Wrapper('": '), escapes=True)
_ARRAYS = Container("[", ", ", "]", "", Wrapper('"', '"'), Wrapper(), escapes=True)


def _containers(syntax: ArgumentSyntax) -> tuple[Container, Container, Container]:
    match syntax:
        case JsonArguments():
            return _OBJECTS, _OBJECTS, _ARRAYS
        case PythonArguments():
            call = Container("(", ", ", ")", "", Wrapper('="', '"'), Wrapper("="), escapes=True)
            return call, _OBJECTS, _ARRAYS
        case GemmaArguments(mark):
            objects = Container("{", ",", "}", "", Wrapper(f":{mark}", mark), Wrapper(":"), False)
            arrays = Container("[", ",", "]", "", Wrapper(mark, mark), Wrapper(), False)
            return objects, objects, arrays
        case ElementArguments(key, close):
            member = Wrapper(key.close, close)
            item = Wrapper(key.open + syntax.item + key.close, close.format(key=syntax.item))
            objects = Container("", "", _shared_closing(syntax), key.open, member, member, False)
            return objects, objects, replace(objects, before_key="", string=item, other=item)
        case TaggedArguments(key, close, padding, after, json_key_close):
            string = Wrapper(key.close + padding, padding + close + after)
            other = replace(string, open=(json_key_close or key.close) + padding)
            return Container("", "", "", key.open, string, other, False), _OBJECTS, _ARRAYS
