"""Cases of the Berkeley Function Calling Leaderboard (Gorilla project, UC Berkeley)."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gateway.errors import StartupError
from parsers.json_spelling import Json

CATEGORIES = ("simple_python", "multiple", "parallel", "parallel_multiple", "irrelevance")
LIVE_CATEGORIES = tuple(f"live_{name.removesuffix('_python')}" for name in CATEGORIES)

_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


@dataclass(frozen=True)
class Expected:
    name: str
    # The values that each parameter may have. "" among them lets it be left out.
    choices: dict[str, list[Any]]


@dataclass(frozen=True)
class Case:
    id: str
    category: str
    messages: list[Json]
    # By name, with JSON Schema's types.
    functions: dict[str, Json]
    # Empty where the right answer is to call nothing, and None where it is not known.
    expected: list[Expected] | None
    # The message that followed in a recorded conversation.
    recorded: Json | None = None


def load_cases(folder: Path | None = None, categories: Sequence[str] = CATEGORIES) -> list[Case]:
    """With no folder, the files that the `bfcl-eval` package ships."""
    folder = folder or _packaged_folder()
    return [case for name in dict.fromkeys(categories) for case in _category(folder, name)]


def sample(cases: Sequence[Case], count: int | None, *, seed: int = 0, skip: int = 0) -> list[Case]:
    """A slice of one shuffle, so that slices which do not overlap share no case."""
    shuffled = sorted(cases, key=lambda case: case.id)
    random.Random(seed).shuffle(shuffled)
    if not (chosen := shuffled[skip:][:count]):
        raise StartupError(f"No case is left after skipping {skip} of {len(cases)}.")
    return chosen


def _packaged_folder() -> Path:
    # Found, not imported: its code needs many packages that its data does not.
    spec = find_spec("bfcl_eval")
    if spec is None or not spec.submodule_search_locations:
        raise StartupError(
            "There are no cases. Pass --data FOLDER, or run: pip install --no-deps bfcl-eval"
        )
    return Path(spec.submodule_search_locations[0], "data")


def _category(folder: Path, category: str) -> Iterator[Case]:
    path = folder / f"BFCL_v4_{category}.json"
    questions, answers = _records(path), None
    if not category.endswith("irrelevance"):
        answers = _records(folder / "possible_answer" / path.name)
    for id, record in questions.items():
        if answers is not None and id not in answers:
            raise StartupError(f"{path}: {id} has no entry in possible_answer/{path.name}.")
        try:
            (messages,) = record["question"]
            functions = {_plain(f["name"]): _function(f) for f in record["function"]}
            truth = answers[id]["ground_truth"] if answers else []
            expected = [Expected(_plain(n), dict(c)) for call in truth for n, c in call.items()]
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise StartupError(f"{path}: {id} is no single-turn BFCL case: {error!r}") from error
        # A few live cases offer no function, and so test nothing of tool calling.
        if functions:
            yield Case(id, category, messages, functions, expected)


def lines_of(path: Path) -> list[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        raise StartupError(f"{path} cannot be read as UTF-8 text: {error}") from error
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip()]


def _records(path: Path) -> dict[str, Json]:
    records = {}
    for number, line in lines_of(path):
        try:
            record = json.loads(line)
            id = str(record["id"])
        except (KeyError, TypeError, ValueError) as error:
            raise StartupError(
                f'{path}, line {number}: expected one JSON object with an "id" on each line'
            ) from error
        if id in records:
            raise StartupError(f"{path}, line {number}: the id {id} is used twice")
        records[id] = record
    return records


def _plain(name: str) -> str:
    """OpenAI allows no dot in a function's name."""
    return name.replace(".", "_")


def _function(function: Json) -> Json:
    return {
        "name": _plain(function["name"]),
        "description": function.get("description", ""),
        "parameters": _schema(function["parameters"]),
    }


def _schema(source: Json) -> Json:
    schema = dict(source)
    if "type" in schema:
        schema["type"] = _JSON_TYPES.get(schema["type"], schema["type"])
    if "properties" in schema:
        schema["properties"] = {key: _schema(s) for key, s in schema["properties"].items()}
    if "items" in schema:
        schema["items"] = _schema(schema["items"])
    return schema
