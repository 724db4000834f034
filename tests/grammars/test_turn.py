import json
import random

import pytest
import xgrammar

from grammars import turn
from grammars.arguments import ANY_OBJECT, MAX_WHITESPACE
from parsers.events import Call, CallFailed, fold
from parsers.formats import HERMES, PLAIN_JSON
from parsers.reader import Reader
from parsers.writer import write_calls
from tests.support import OSLO, WEATHER_SCHEMA, accepts, hermes

FUNCTIONS = {"get_weather": WEATHER_SCHEMA, "note": ANY_OBJECT}
CALL = hermes("get_weather", OSLO)


@pytest.mark.parametrize(
    ("text", "optional", "forced"),
    [
        (CALL, True, True),
        (f"\n{CALL}\n{CALL}", True, True),
        (hermes("note", {"any": {"thing": [1]}}), True, True),
        ("", True, False),
        ('Plain text with {"name": "Bob"} and a < sign.', True, False),
        (f"Looking.\n{CALL}\nDone.", True, False),
        (hermes("other", {}), False, False),
        (hermes("note", [1]), False, False),
        (hermes("get_weather", {"city": "Oslo", "unit": "celsius"}), False, False),
        ('<tool_call>{"name": "other", "arguments": {}}</tool_call>', False, False),
        ("A stray </tool_call>", False, False),
        (CALL.replace('"c"', " " * MAX_WHITESPACE + '"c"'), False, False),
    ],
)
def test_what_the_tags_accept(text, optional, forced):
    assert accepts(turn.text_or_calls(HERMES, FUNCTIONS, single=False), text) == optional
    assert accepts(turn.calls_only(HERMES, FUNCTIONS, single=False), text) == forced


@pytest.mark.parametrize("format", [HERMES, PLAIN_JSON])
@pytest.mark.parametrize("build", [turn.text_or_calls, turn.calls_only])
def test_single_admits_one_written_call_and_parallel_admits_two(format, build):
    name = 'odd "name".ü'
    one, two = (write_calls(format, [Call(name, "{}")] * count) for count in (1, 2))
    single, parallel = (build(format, {name: ANY_OBJECT}, single=s) for s in (True, False))
    assert accepts(single, one)
    assert not accepts(single, two)
    assert accepts(parallel, two)


def test_text_only_excludes_markup():
    tag = turn.text_only(HERMES)
    assert accepts(tag, "1 < 2, says the <tool>.")
    assert not accepts(tag, "Sure. <tool_call>")
    assert not accepts(tag, "Sure. </tool_call>")


@pytest.mark.parametrize("format", [HERMES, PLAIN_JSON])
def test_text_sampled_from_the_grammar_reads_as_calls(format):
    tokens = [*(chr(code) for code in range(9, 127)), "é", '"', '"', "}", "]", "</s>"]
    vocabulary = xgrammar.TokenizerInfo(tokens, stop_token_ids=[len(tokens) - 1])
    tag = turn.calls_only(format, FUNCTIONS, single=False)
    grammar = xgrammar.GrammarCompiler(vocabulary).compile_structural_tag(tag)
    generator = random.Random(0)
    for _ in range(40):
        matcher, reader, events = xgrammar.GrammarMatcher(grammar), Reader(format, FUNCTIONS), []
        while True:
            shuffled = generator.sample(range(len(tokens)), len(tokens))
            token = next(token for token in shuffled if matcher.accept_token(token))
            if matcher.is_terminated():
                break
            events += reader.feed(tokens[token])
        events += reader.end(cut=False)
        answer = fold(events)
        assert not [event for event in events if isinstance(event, CallFailed)]
        assert answer.content == ""
        assert {type(json.loads(call.arguments)) for call in answer.calls} == {dict}
