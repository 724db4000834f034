import random

import numpy as np
import pytest

from gateway.drafting import memory as limits
from gateway.drafting.brief import Brief
from gateway.drafting.corpus import Corpus
from gateway.drafting.drafter import Drafter
from gateway.drafting.memory import Guesses, Memory, Prompt
from gateway.drafting.mixer import first_weights
from tests.gateway.drafting.playing import drafts_for

SECRET = "The vault opens with quartz, heron, seven, mauve and lantern, in just that order."


@pytest.fixture
def new_memory(vocabulary):
    return lambda: Memory(vocabulary, first_weights())


@pytest.fixture
def play(vocabulary):
    def play(memory, scope, text=SECRET, remember=True, question="Well?"):
        tokens = vocabulary.tokenizer.encode(question)
        # Unlike vLLM's, these names are not salted.
        prompt = Prompt(tokens, scope, [hash(tuple(tokens[: n + 1])) for n in range(len(tokens))])
        drafter = Drafter(Brief(remember=remember, escapes=True), prompt, memory, 1)
        return drafts_for(drafter, vocabulary.tokenizer.encode(text))

    return play


def test_an_earlier_output_drafts_a_later_one_of_its_scope(play, new_memory):
    memory = new_memory()
    assert len(play(memory, "a")) > 4 * len(play(memory, "a"))


def test_one_keys_outputs_never_shape_anothers_drafts(play, new_memory):
    shared, question = new_memory(), f"Is it so? {SECRET[:40]} " * 5
    for text in (SECRET, SECRET[::-1], SECRET * 5):
        play(shared, "a", text, question=question)
    alone = new_memory()
    for text in (SECRET, SECRET * 2):
        assert play(shared, "b", text, question=question) == play(
            alone, "b", text, question=question
        )
    assert (shared.experience("b", True).weights == alone.experience("b", True).weights).all()


def test_without_memory_no_output_shapes_a_later_draft(play, new_memory):
    memory, question = new_memory(), "Tell me how the vault opens. " * 20
    first, second = (play(memory, "a", remember=False, question=question) for _ in range(2))
    assert first == second == play(new_memory(), "a", question=question)


def test_the_next_turn_reads_only_what_is_new_and_copies_from_all(vocabulary, new_memory):
    class Counted(list):
        read = 0

        def __getitem__(self, part):
            Counted.read += len(taken := super().__getitem__(part))
            return taken

    memory, tokens = new_memory(), random.Random(0).sample(range(1000, 90_000), 20_000)
    for length in (19_900, 20_000):
        Counted.read = 0
        prompt = Prompt(Counted(tokens[:length]), "a", range(length // 16), 16)
        drafter = Drafter(Brief(remember=False), prompt, memory, 1)
        assert len(drafts_for(drafter, tokens[5:205])) < 15
    assert Counted.read < 200


def test_a_corpus_that_is_cut_is_as_if_it_had_never_been_longer():
    tokens = np.array(random.Random(0).choices(range(5), k=300), np.int32)
    cut, short = Corpus(), Corpus()
    cut.extend(tokens)
    short.extend(tokens[:100])
    cut.cut(short.end)
    assert (cut.table[5:] == short.table[5:]).all()


def test_the_record_and_the_scopes_are_bounded_and_keep_the_newest(play, new_memory, monkeypatch):
    monkeypatch.setattr(limits, "RECORDED_TOKENS", 400)
    monkeypatch.setattr(limits, "_SCOPES_BYTES", 2**20)
    memory = new_memory()
    for number in range(60):
        play(memory, "a", f"{number} {SECRET}")
        play(memory, number)
        assert memory.experience("a", True).record.end <= 400
    assert len(memory._scopes) < 12
    assert len(play(memory, "a")) < 6


def test_the_schema_guesses_while_that_saves_time_and_is_tried_again_later():
    guesses = Guesses()
    assert (guesses.are_wanted(0.005), guesses.are_wanted(0.0001)) == (True, False)
    guesses.observe(saved=1, steps=100)
    assert sum(guesses.are_wanted(0.005) for _ in range(128)) == 2
