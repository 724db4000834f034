"""What holds for every store."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest

from gateway.errors import RequestError
from gateway.settings.store import StoreSettings
from gateway.store.protocol import Record
from tests.gateway.store.support import DAY, Clock, opened


@pytest.fixture(params=["sqlite", "postgres"])
def settings(request, tmp_path):
    url = request.getfixturevalue("url") if request.param == "postgres" else ""
    return StoreSettings(tmp_path, 30, max_mib=1, url=url)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store(settings, clock):
    with opened(settings, clock) as store:
        yield store


@contextmanager
def unless_gone():
    try:
        yield
    except RequestError as error:
        if error.status != 404:
            raise


def kept(store, ids, key="key"):
    found = []
    for id in ids:
        with unless_gone():
            store.read(key, id, "body")
            found.append(id)
    return found


def test_every_byte_comes_back_and_only_to_its_key(store):
    every = bytes(range(256))
    store.save("key", Record("a", "a", None, every, every[::-1], every * 2))
    for attempt in (store.read, "body"), (store.history, 2**20), (store.delete,):
        with pytest.raises(RequestError, match="another key"):
            attempt[0]("other", "a", *attempt[1:])
    assert store.history("key", "a", 2**20) == ("a", [every, every[::-1]])
    assert store.read("key", "a", "output") + store.read("key", "a", "body") == (
        every[::-1] + every * 2
    )


def test_an_odd_id_is_only_not_found(store):
    store.add("a")
    assert kept(store, ["a\0", "' OR ''='", "%", "$1", "潮", "", "a" * 10**6, "a"]) == ["a"]


def test_branches_share_their_beginning_and_a_deleted_turn_ends_what_follows_it(store):
    for id, previous in [("a", None), ("b", "a"), ("c", "b"), ("d", "a")]:
        store.add(id, previous)
    assert (store.turns("c"), store.turns("d")) == (["a", "b", "c"], ["a", "d"])
    store.delete("key", "b")
    with pytest.raises(RequestError, match=r"an earlier one .* was deleted"):
        store.turns("c")
    with pytest.raises(RequestError, match="No response 'b'"):
        store.delete("key", "b")
    assert (store.read("key", "c", "body"), store.turns("d")) == (b"", ["a", "d"])


def test_a_long_chain_takes_room_in_proportion_and_is_read_up_to_a_limit(store):
    for number in range(1000):
        previous = str(number - 1) if number else None
        store.save("key", Record(str(number), "0", previous, b"in", b"out", b""))
    assert store.history("key", "999", 5000) == ("0", [b"in", b"out"] * 1000)
    for limit in (4999, 100):
        with pytest.raises(RequestError, match="holds more than"):
            store.history("key", "999", limit)


def test_a_conversation_expires_whole_counting_from_its_last_response(store, clock):
    store.add("old")
    store.add("a")
    clock.now += 20 * DAY
    store.add("b", "a")
    clock.now += 20 * DAY
    with pytest.raises(RequestError, match="kept for 30 days"):
        store.turns("old")
    store.sweep()
    clock.now = 0
    assert (kept(store, ["old"]), store.turns("b")) == ([], ["a", "b"])


def test_the_size_cap_drops_the_stalest_conversations(store):
    store.add("0")
    idle = [f"idle{number}" for number in range(1, 30)]
    for number, id in enumerate(idle, 1):
        store.add(id, size=110_000)
        store.add(str(number), str(number - 1))
    with pytest.raises(RequestError, match="share of the 1 MiB"):
        store.add("vast", size=2**20)
    assert (kept(store, [*idle, "vast"]), len(store.turns("29"))) == (idle[-9:], 30)


def test_room_is_made_from_the_key_that_holds_the_most(store):
    modest = [f"modest{number}" for number in range(10)]
    for id in modest:
        store.add(id, size=10_000, key="A")
    greedy = [f"greedy{number}" for number in range(6)]
    for id in greedy:
        store.add(id, size=400_000, key="B")
    assert (kept(store, modest, "A"), kept(store, greedy, "B")) == (modest, greedy[-2:])
    store.add("new", size=200_000, key="C")
    assert (kept(store, modest, "A"), kept(store, greedy, "B")) == (modest, greedy[-1:])


def test_one_growing_conversation_cannot_push_out_a_key_that_holds_less(store):
    store.add("modest", size=300_000, key="A")
    store.add("small", size=10, key="B")
    store.add("0", size=300_000, key="B")
    store.add("1", "0", size=300_000, key="B")
    with pytest.raises(RequestError, match="this API key's share") as refusal:
        store.add("2", "1", size=300_000, key="B")
    assert (refusal.value.status, kept(store, ["modest"], "A")) == (413, ["modest"])
    assert kept(store, ["small", "0", "1", "2"], "B") == ["small", "0", "1"]


def test_what_a_key_has_deleted_no_longer_counts_against_it(store):
    store.add("small", key="A")
    store.add("large", "small", size=900_000, key="A")
    store.delete("A", "large")
    for id in "abc":
        store.add(id, size=400_000, key="B")
    assert (kept(store, ["small"], "A"), kept(store, "abc", "B")) == (["small"], ["b", "c"])


def test_a_sweep_applies_a_lower_cap(settings, clock):
    with opened(replace(settings, max_mib=float("inf")), clock) as store:
        for id in "abcde":
            store.add(id, size=400_000)
    with opened(settings, clock) as store:
        store.sweep()
        assert kept(store, "abcde") == ["d", "e"]


def test_several_servers_save_delete_and_evict_at_once(settings, clock):
    def work(number):
        with opened(settings, clock) as store:
            for turn in range(30):
                id, key = f"{number}-{turn}", f"key{turn % 2}"
                store.add(id, size=40_000, key=key)
                with unless_gone():
                    store.add(f"{id}+", id, key=key)
                with unless_gone():
                    store.delete(key, f"{(number + 1) % 4}-{turn}+")

    with opened(settings, clock) as store:
        store.add("bystander", key="A")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
        ids = [f"{number}-{turn}" for number in range(4) for turn in range(30)]
        left = kept(store, ids, "key0") + kept(store, ids, "key1")
        assert (store.turns("bystander", "A"), 15 < len(left) <= 26) == (["bystander"], True)


def test_a_saved_response_outlives_a_kill(settings):
    program = f"""
import os, pathlib
from gateway.settings.store import StoreSettings
from tests.gateway.store.support import opened
with opened(StoreSettings(pathlib.Path({str(settings.folder)!r}), url={settings.url!r})) as store:
    store.add("a")
    os.kill(os.getpid(), {signal.SIGKILL})
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    with opened(settings) as store:
        assert store.turns("a") == ["a"]
