import json

import pytest

from gateway.generation.mending import Mender, mended
from grammars.schema.checked import parameters_schema

INT, STR = {"type": "integer"}, {"type": "string"}
POINT = {"type": "object", "properties": {"x": INT, "y": INT}, "required": ["x"]}


def shape_of(schema):
    return parameters_schema({"properties": {"a": schema}, "required": ["a"]}).normalised.shape


@pytest.mark.parametrize(
    ("schema", "written", "expected"),
    [
        (INT, '"5"', "5"),
        (INT, '" -12345678901234567890123"', "-12345678901234567890123"),
        ({"type": "number"}, '"1.10"', "1.10"),
        ({"type": "boolean"}, '"True"', "true"),
        ({"type": ["integer", "null"]}, '"null"', "null"),
        (STR, "1.10", '"1.10"'),
        ({"enum": ["celsius", "kelvin"]}, '"CELSIUS"', '"celsius"'),
        ({"enum": ["1", "2"]}, "2", '"2"'),
        ({"enum": [1, 2]}, '"2"', "2"),
        ({"type": "array", "items": INT}, r'"[1, \"2\"]"', "[1, 2]"),
        (POINT, '{"y": null, "x": "1"}', '{"x": 1}'),
        ({"type": "array", "items": POINT}, '[{"x": 1, "y": null}]', '[{"x": 1}]'),
    ],
)
def test_a_slip_with_one_reading_is_mended_whole_or_in_pieces(schema, written, expected):
    text, mender = f'{{"a": {written}}}', Mender(shape_of(schema))
    assert (
        mended(text, shape_of(schema)) == "".join(map(mender.feed, text)) == f'{{"a": {expected}}}'
    )


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (INT, "007"),
        (INT, "5 euros"),
        (INT, "1,000"),
        (INT, 2.5),
        (INT, "2.5"),
        (INT, True),
        (INT, None),
        ({"type": "number"}, "NaN"),
        ({**INT, "maximum": 4}, "9"),
        ({"type": ["integer", "string"], "maximum": 4}, 9),
        ({"type": ["integer", "string"]}, "5"),
        ({"type": "boolean"}, 1),
        ({"type": "boolean"}, "yes"),
        (STR, None),
        ({"enum": ["MB", "mb"]}, "Mb"),
        ({"enum": ["TRUE", True]}, "true"),
        ({"type": "array", "items": STR}, "a,b"),
        (POINT, {"x": None}),
        ({"type": "object", "properties": {"y": {"type": ["integer", "null"]}}}, {"y": None}),
    ],
    ids=str,
)
def test_anything_else_stays_as_it_was_written(schema, value):
    text = json.dumps({"a": value})
    assert mended(text, shape_of(schema)) == text
