"""The opening that a forced call must have. It goes into the prompt, and is not generated."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from gateway.prompt.tokenizer import Tokenizer
from grammars.calls import call_opening
from grammars.turn import TurnGrammar
from parsers.markers import shared_length
from parsers.writer import name_opening


@dataclass(frozen=True)
class Continuation:
    """Output to take as written, and the tag for what follows it."""

    tokens: list[int]
    tag: str | None


_known: WeakKeyDictionary[TurnGrammar, tuple[Tokenizer, int, Continuation]] = WeakKeyDictionary()


def forced_opening(grammar: TurnGrammar, tokenizer: Tokenizer, past_calls: int) -> Continuation:
    """The format's first spelling has to be the model's own."""
    index = past_calls if grammar.format.spellings[0].id else 0
    known = _known.get(grammar)
    if known is None or known[:2] != (tokenizer, index):
        known = _known[grammar] = (tokenizer, index, _opening(grammar, tokenizer, index))
    return known[2]


def _opening(grammar: TurnGrammar, tokenizer: Tokenizer, index: int) -> Continuation:
    nothing = Continuation([], grammar.tag)
    start, spelling = grammar.start, grammar.format.spellings[0]
    if not grammar.must_call or start.opened or start.openers or start.thinking.answer_wraps_calls:
        return nothing
    texts = {name: call_opening(spelling, name, index) for name in grammar.functions}
    if grammar.other_functions:
        texts = {"": spelling.section.open + name_opening(spelling, index)}
    # The last token of each might have merged with what follows it, so it is left to the model.
    encodings = [tokenizer.encode(text)[:-1] for text in texts.values()]
    tokens = encodings[0][: shared_length(min(encodings), max(encodings))]
    written = tokenizer.text_of(tokens)
    if not tokens or not all(text.startswith(written) for text in texts.values()):
        return nothing
    rests = {name: text.removeprefix(written) for name, text in texts.items()}
    if grammar.other_functions:
        return Continuation(tokens, grammar.tag_before_name(spelling, rests[""]))
    return Continuation(tokens, grammar.tag_after_prefix(spelling, rests))
