"""Whether the grammar admits each of BFCL's right answers that fits its schema.

python -m benchmarks.ground_truth --data FOLDER
"""

import argparse
import json
import random
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gateway.bench.cases import load_cases
from gateway.planning.schema_checks import tool_schema
from gateway.request import Tool
from parsers.json_spelling import Json
from tests.grammars.building import SYNTAXES, turn, written
from tests.support import accepts


def answers(choices: Json, generator: random.Random) -> Iterator[Json]:
    """Enough calls to use every listed value once, with their keys shuffled."""
    for number in range(max(map(len, choices.values()), default=1)):
        yield _arguments(choices, number, generator)


def _arguments(choices: Json, number: int, generator: random.Random) -> Json:
    keys = generator.sample(list(choices), len(choices))
    listed = {key: v if isinstance(v := choices[key], list) else [v] for key in keys}
    picked = {key: values[number % len(values)] for key, values in listed.items() if values}
    return {key: _value(value, number, generator) for key, value in picked.items() if value != ""}


def _value(value: Any, number: int, generator: random.Random) -> Any:
    if isinstance(value, list):
        return [_value(item, number, generator) for item in value]
    return _arguments(value, number, generator) if isinstance(value, dict) else value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    generator, counts = random.Random(0), Counter[str]()
    for case in load_cases(parser.parse_args().data):
        for expected in case.expected:
            parameters = case.functions[expected.name]["parameters"]
            schema = tool_schema(Tool("f", "", parameters))
            calls = list(answers(expected.choices, generator))
            valid = [
                c for c in calls if not schema.problem and not schema.violations(json.dumps(c))
            ]
            counts["invalid under their own schema"] += len(calls) - len(valid)
            # The grammar lets no model invent a parameter.
            declared = [call for call in valid if call.keys() <= parameters["properties"].keys()]
            counts["with an undeclared parameter"] += len(valid) - len(declared)
            for name, format in SYNTAXES.items():
                tag = turn(format, {"f": schema}).tag
                for call in declared:
                    is_accepted = accepts(tag, written(format, call))
                    counts[f"accepted as {name}" if is_accepted else "rejected"] += 1
                    if not is_accepted:
                        print(case.id, name, json.dumps(call))
    print(dict(counts))
    sys.exit("rejected" in counts)


if __name__ == "__main__":
    main()
