"""Seeded random schemas, with the validator as the judge of both directions."""

import json
import random
import re

import jsonschema_rs
import pytest

from grammars.schema.checked import parameters_schema
from parsers.events import fold
from tests.grammars.building import SYNTAXES, Sampler, turn, written
from tests.parsers.reading import failures, is_ambiguous, read
from tests.support import accepts

KEYS = ["a", "b", "ab", "c-d", "é"]
TEXTS = ["", "a", "ab c", "é\n\"'\\", "x1", "a<b", " y "]
PATTERNS = ["^[a-x]+$", "b", "^a", r"\d$", r"^\S*$", "^(x|a)[^a]*$"]
NUMBERS = [0, 1, -1, 2, 6, 12, 0.5, -2.25, 1e-7, 6.0]


def schema_and_values(random, depth):
    """A schema, and values of which many fit it."""

    def some(**choices):
        return {key: random.choice(c) for key, c in choices.items() if random.random() < 0.35}

    kind = random.choice(
        ["string", "number", "integer", "words", "enum"]
        + ["array", "object", "union"] * 2 * bool(depth)
    )
    if kind == "string":
        return {
            "type": kind,
            **some(minLength=[1, 2], maxLength=[2, 6, 90], pattern=PATTERNS),
        }, TEXTS
    if kind in ("number", "integer"):
        bounds = some(minimum=[-1, 0, 1.5], exclusiveMaximum=[2, 12.5], multipleOf=[2, 3])
        return {"type": kind, **bounds}, [
            n for n in NUMBERS if kind == "number" or isinstance(n, int)
        ]
    if kind == "words":
        return {"type": random.choice(["boolean", ["boolean", "null"]])}, [True, False, None]
    if kind == "enum":
        values = random.sample([*TEXTS[1:], 1, 0.5, None, [1, "a"]], 3)
        return {"enum": values}, values
    if kind == "array":
        items, values = schema_and_values(random, depth - 1)
        keywords = some(minItems=[1, 2], maxItems=[2, 3], uniqueItems=[True])
        return {"type": kind, "items": items, **keywords}, [
            random.choices(values, k=n) for n in range(4)
        ]
    if kind == "object":
        return object_and_values(random, depth - 1)
    (one, first), (other, second) = (schema_and_values(random, depth - 1) for _ in range(2))
    return {random.choice(["anyOf", "anyOf", "oneOf"]): [one, other]}, [*first, *second]


def object_and_values(random, depth):
    members = {
        key: schema_and_values(random, depth) for key in random.sample(KEYS, random.randint(1, 4))
    }
    keys = list(members)
    required = keys[: random.randint(0, len(keys))]
    schema = {"type": "object", "properties": {key: members[key][0] for key in keys}}
    schema |= random.choice([{"required": required}, {"allOf": [{"required": required}]}])
    if random.random() < 0.2:
        schema["additionalProperties"], extras = schema_and_values(random, 0)
        members["extra"] = (None, extras)
    values = []
    for _ in range(12):
        present = [key for key in members if key in required or random.random() < 0.5]
        random.shuffle(present)
        values.append({key: random.choice(members[key][1]) for key in present})
    return schema, values


def closed(schema):
    """The grammar lets no key be invented, also where that would make another branch fit."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    shut = {"additionalProperties": False} if "properties" in schema else {}
    return shut | {key: closed(value) for key, value in schema.items()}


@pytest.mark.parametrize("format", SYNTAXES.values(), ids=SYNTAXES)
def test_valid_values_pass_and_sampled_ones_are_valid_or_validated(format):
    generator, sampler = random.Random(0), Sampler(format)
    passed = sampled = 0
    for _ in range(120):
        parameters, values = object_and_values(generator, 2)
        schema = parameters_schema(parameters)
        if schema.problem:
            assert not any(jsonschema_rs.is_valid(parameters, value) for value in values)
            continue
        forced = turn(format, {"f": schema}, must_call=True, single_call=True)
        tag, offered = forced.tag, {"f": schema.normalised.shape}
        for value in values:
            # Where only an integer will do, the grammar wants 6 for 6.0.
            is_plain = not re.search(r"\.0\b", json.dumps(value))
            schemas = (parameters, closed(parameters))
            if is_plain and all(jsonschema_rs.is_valid(s, value) for s in schemas):
                assert accepts(tag, written(format, value)), json.dumps([parameters, value])
                (call,) = fold(read(written(format, value), format=format, offered=offered)).calls
                assert json.loads(call.arguments) == value, parameters
                passed += 1
        # Raw text is counted only up to a character that could begin its closing marker.
        loose = {keyword.name for keyword in forced.functions["f"].loose}
        counted = set() if "pattern" in str(parameters) else {"minLength", "maxLength"}
        if loose <= counted and (tokens := sampler.sample(tag, generator)):
            events = read("".join(tokens), format=format, offered=offered)
            if is_ambiguous(events):
                continue
            assert failures(events) == [], (parameters, "".join(tokens))
            (call,) = fold(events).calls
            found = schema.violations(call.arguments, unique_keys=False)
            assert not found or (loose and "<" in call.arguments), (parameters, "".join(tokens))
            sampled += 1
    assert passed > 200
    assert sampled > 10
