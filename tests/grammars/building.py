"""Tags for tests, and text sampled from them by real xgrammar."""

import string

import xgrammar

from gateway.request import CustomInput
from grammars.cache import Demands, turn_grammar
from grammars.schema.checked import parameters_schema
from parsers.description import words
from parsers.events import Call
from parsers.json_spelling import to_json
from parsers.writer import write_calls
from tests.parsers.reading import EVERY_FORMAT, usual_start

# One format for each way of spelling arguments.
SYNTAXES = {
    name: EVERY_FORMAT[name]
    for name in ("hermes", "qwen3_xml", "glm47", "deepseek_v32", "lfm2", "gemma4")
}


def checked(parameters):
    schema = parameters_schema(parameters)
    assert schema.problem is None
    return schema


def custom(grammar):
    return parameters_schema(CustomInput("lark", grammar).schema, grammar)


def variants(count):
    kinds = ({"id": {"type": "string"}, "kind": {"const": n}} for n in range(count))
    return parameters_schema({"anyOf": [{"type": "object", "properties": p} for p in kinds]})


def turn(format, schemas, start=None, **demands):
    return turn_grammar(format, start or usual_start(format), Demands(schemas, **demands))


def written(format, arguments, name="f"):
    return write_calls(format.spellings[0], [Call(name, to_json(arguments))])


class Sampler:
    def __init__(self, format, favourites=()):
        example = written(format, {"a": "x", "b": 1})
        markers = {*words(example), *format.markup.split(), *"\"'}]),"}
        closers = [f"{marker}\n" for marker in markers if marker.startswith("</")]
        likely = [*sorted([*markers, *closers]) * 3, *list(favourites) * 12]
        self.tokens = [*string.printable[:97], *"é🫖｜▁ü", *likely, "END"]
        self.vocabulary = xgrammar.TokenizerInfo(self.tokens, stop_token_ids=[len(self.tokens) - 1])
        self.compiler = xgrammar.GrammarCompiler(self.vocabulary, max_threads=1)

    def sample(self, tag, random, longest=1500, end_chance=0.5):
        """The tokens of a whole output, or None if it did not end in time."""
        matcher = xgrammar.GrammarMatcher(self.compiler.compile_structural_tag(tag))
        order, output = list(range(len(self.tokens))), []
        for _ in range(longest):
            if random.random() < end_chance and matcher.accept_token(len(order) - 1):
                return output
            random.shuffle(order)
            # Otherwise most of the output would be whitespace.
            allowed = (t for t in order if not self.tokens[t].isspace() or random.random() < 0.1)
            token = next((t for t in (*allowed, *order) if matcher.accept_token(t)), None)
            assert token is not None, f"a dead end after {''.join(output)!r}"
            if matcher.is_terminated():
                return output
            output.append(self.tokens[token])
        return None
