"""Lookaheads make masks cheap by leaving tokens out. None of those may be the usual spelling."""

import json

import pytest

from parsers.formats import HERMES
from tests.grammars.building import SYNTAXES, checked, turn, written
from tests.grammars.real_masks import RealMasks
from tests.parsers.reading import EVERY_FORMAT

ARGUMENTS = {
    "path": "src/app.py",
    "title": 'Say "hi" <b>now</b>',
    "rows": [{"id": 1, "tags": ["a", ""], "done": True}, {"id": -2.5, "tags": [], "done": None}],
    "options": {"dry_run": False, "depth": {}, "mode": "fast"},
    "slug": "a-b",
}
SCHEMA = {
    "properties": {
        "path": {"type": "string", "pattern": r"\S"},
        "title": {"type": "string", "maxLength": 20},
        "rows": {"type": "array"},
        "options": {"properties": {"dry_run": {"type": "boolean"}}, "additionalProperties": True},
        "slug": {"type": "string", "pattern": "^[a-z-]+$"},
    }
}


@pytest.mark.parametrize("format", SYNTAXES.values(), ids=SYNTAXES)
def test_every_token_of_a_call_is_in_its_mask(format):
    masks, texts = RealMasks(format), [written(format, ARGUMENTS)]
    if format is HERMES:
        for style in ({"indent": 2}, {"separators": ",:"}):
            texts.append(texts[0].replace(json.dumps(ARGUMENTS), json.dumps(ARGUMENTS, **style)))
    for schema in (None, checked(SCHEMA)):
        for text in texts:
            steps = list(masks.steps(turn(format, {"f": schema}).tag, text))
            assert "".join(step.text for step in steps).endswith(text[-10:])
            assert [step.text for step in steps if not step.is_admitted] == []


@pytest.mark.parametrize("name", ["llama3_json", "xlam", "pythonic"])
def test_so_is_every_token_of_text_that_could_have_been_a_call_without_a_marker(name):
    format = EVERY_FORMAT[name]
    masks, tag = RealMasks(format), turn(format, {"f": None}).tag
    for text in ("It is sunny.", " It is sunny.", "\n\n It is.", written(format, {"a": "b"})):
        assert "".join(step.text for step in masks.steps(tag, text) if step.is_admitted) == text
