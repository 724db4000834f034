"""A trial's verdict depends on the grammar, and not on what else the machine is doing."""

import itertools
import time
from types import SimpleNamespace

import pytest

from grammars import trial
from grammars.arguments import build_value_grammar
from grammars.arguments.effort import EFFORTS
from parsers.formats import HERMES
from tests.grammars.building import custom, variants
from tests.grammars.lark_grammars import REALISTIC


def unsteady_clock(slowdowns):
    """It takes the next of the `slowdowns` at each reading."""
    last, shown = time.thread_time(), 0.0

    def read():
        nonlocal last, shown
        now = time.thread_time()
        last, shown = now, shown + (now - last) * next(slowdowns)
        return shown

    return SimpleNamespace(thread_time=read)


@pytest.mark.parametrize("readings_a_burst", [1500, 50])
@pytest.mark.parametrize("slowdowns", [(1, 4), (4, 1)])
def test_bursts_of_slowness_change_no_verdict(slowdowns, readings_a_burst, monkeypatch):
    bursts = itertools.cycle([s for s in slowdowns for _ in range(readings_a_burst)])
    monkeypatch.setattr(trial, "time", unsteady_clock(bursts))
    monkeypatch.setattr(trial, "confined", lambda work, *arguments, limit: work(*arguments))

    def passes(schema):
        shape = schema.normalised.shape
        built = build_value_grammar(shape, HERMES.spellings[0], EFFORTS[0], schema.identity)
        return trial.passes_trial(built.rules, built.root)

    assert passes(custom(REALISTIC["arithmetic"][0]))
    assert not passes(variants(60))
