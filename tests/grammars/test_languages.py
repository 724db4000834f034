"""Patterns and Lark grammars admit what they should, under masks that stay cheap."""

import itertools
import json
import random
import re

import pytest

from grammars import characters
from grammars.languages import lark_automata, pattern_automaton
from parsers.formats import HERMES
from tests.grammars.building import SYNTAXES, custom, turn, variants, written
from tests.grammars.generators import DEAR_LARK, some_lark, some_pattern
from tests.grammars.lark_grammars import REALISTIC
from tests.support import accepts

TEXTS = ["".join(text) for n in range(5) for text in itertools.product("ab1 ", repeat=n)]


def is_admitted(automaton, text):
    state = automaton.states[0]
    for code in map(ord, text):
        ways = [then for spans, then in state.moves if any(a <= code <= b for a, b in spans)]
        assert len(ways) <= 1
        if not ways:
            return False
        state = automaton.states[ways[0]]
    return state.is_final


def test_an_automaton_admits_the_texts_that_have_a_match():
    generator, compared = random.Random(0), 0
    for _ in range(300):
        pattern = some_pattern(generator, depth=3, most=3)
        if automaton := pattern_automaton(pattern, None):
            matching = [text for text in TEXTS if re.search(pattern, text)]
            assert [text for text in TEXTS if is_admitted(automaton, text)] == matching, pattern
            compared += 1
    assert compared > 200


def test_case_and_line_breaks_follow_the_flags():
    automaton = pattern_automaton("^(?i:a[^b])(?s:.).$", None)
    texts = {"Ac\nx": True, "aB\nx": False, "ac\n\n": False}
    assert {text: is_admitted(automaton, text) for text in texts} == texts


@pytest.mark.parametrize("pattern", [r".*\S.*", r"^(a|a)*(a*)*$", r"^(\w+\s?)*$"])
def test_an_ambiguous_pattern_becomes_a_few_states(pattern):
    assert len(pattern_automaton(pattern, None).states) <= 4


@pytest.mark.parametrize("pattern", ["^(?:(?:(?:a{0}){9999}){9999}){9999}$", "a[ab]{40}$"])
def test_a_pattern_that_unfolds_too_far_has_no_automaton(pattern):
    assert pattern_automaton(pattern, None) is None


@pytest.mark.parametrize("format", SYNTAXES.values(), ids=SYNTAXES)
@pytest.mark.parametrize("name", REALISTIC)
def test_a_realistic_grammar_is_held(format, name):
    grammar, good, bad = REALISTIC[name]
    schema = custom(grammar)
    tag = turn(format, {"f": schema}, must_call=True).tag
    assert accepts(tag, written(format, {"input": good}))
    # Keywords that can run into names make too many states of this one.
    assert accepts(tag, written(format, {"input": bad})) == (name == "sql")
    found = (schema.violations(json.dumps({"input": text})) for text in (good, bad))
    assert [[v.keyword for v in violations] for violations in found] == [[], ["grammar"]]


def test_what_would_be_dear_in_the_engine_is_left_to_validation():
    def is_held(schema):
        return not turn(HERMES, {"f": schema}).functions["f"].loose

    assert is_held(custom('start: "(" start ")" | /[a-z ]/'))
    assert not is_held(custom(DEAR_LARK["ambiguous"]))
    # Its masks are cheap, but it would take a minute and a half to compile.
    assert not is_held(custom(some_lark(random.Random(242))))
    assert is_held(variants(3))
    assert not is_held(variants(250))


def test_a_branch_that_no_text_completes_is_never_entered():
    automata = lark_automata(custom('start: "b" | "a" x\nx: "(" x ")"').checker.ebnf)
    assert [symbol for symbol, _ in automata[""].states[0].moves] == [characters.of("b")]


@pytest.mark.parametrize(
    ("grammar", "problem"),
    [
        ('start: "a" x\nx: x', "no text fits"),
        ('start: <[100257]> "a"', "token id"),
        (DEAR_LARK["nested counts"], "takes more than"),
        (DEAR_LARK["a chain of 50,000"], "takes more than"),
        (DEAR_LARK["doubling"], "takes more than"),
    ],
    ids=["empty", "token", "counts", "chain", "doubling"],
)
def test_a_grammar_that_cannot_be_used_says_why(grammar, problem):
    assert problem in custom(grammar).problem
