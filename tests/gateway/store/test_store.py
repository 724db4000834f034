import argparse
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from gateway.errors import RequestError, StartupError
from gateway.settings.store import StoreSettings, add_store_arguments, read_store_settings
from gateway.store.database import FILE_NAME
from gateway.store.responses import Record, ResponseStore

DAY = 86_400


class Clock:
    now = 0.0

    def __call__(self):
        self.now += 1
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store(tmp_path, clock):
    with closing(ResponseStore(StoreSettings(tmp_path / "state", 30, max_mib=1), clock)) as store:
        yield store


def add(store, id, previous=None, size=0):
    conversation = store.history("key", previous, 2**20)[0] if previous else id
    store.save(
        "key", Record(id, conversation, previous, f"items of {id}".encode(), b"", b"x" * size)
    )


def turns(store, id):
    inputs = store.history("key", id, 2**20)[1][::2]
    return [items.decode().removeprefix("items of ") for items in inputs]


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def test_branches_share_their_beginning_and_a_deleted_turn_ends_what_follows_it(store):
    for id, previous in [("a", None), ("b", "a"), ("c", "b"), ("d", "a")]:
        add(store, id, previous)
    assert (turns(store, "c"), turns(store, "d")) == (["a", "b", "c"], ["a", "d"])
    store.delete("key", "b")
    with pytest.raises(RequestError, match=r"an earlier one .* was deleted"):
        turns(store, "c")
    assert (store.read("key", "c", "body"), turns(store, "d")) == (b"", ["a", "d"])


def test_a_long_chain_takes_room_in_proportion_and_is_read_up_to_a_limit(store):
    for number in range(2000):
        previous = str(number - 1) if number else None
        store.save("key", Record(str(number), "0", previous, b"in", b"out", b""))
    assert store.history("key", "1999", 10_000) == ("0", [b"in", b"out"] * 2000)
    with pytest.raises(RequestError, match="holds more than"):
        store.history("key", "1999", 9_999)


def test_a_conversation_expires_whole_counting_from_its_last_response(store, clock, tmp_path):
    add(store, "old")
    add(store, "a")
    clock.now += 20 * DAY
    add(store, "b", "a")
    clock.now += 20 * DAY
    with pytest.raises(RequestError, match="kept for 30 days"):
        turns(store, "old")
    store.sweep()
    assert turns(store, "b") == ["a", "b"]
    assert b"items of old" not in on_disk(tmp_path / "state")


def test_the_size_cap_drops_the_stalest_conversations(store, tmp_path):
    add(store, "0")
    for number in range(1, 30):
        add(store, f"idle{number}", size=100_000)
        add(store, str(number), str(number - 1))
    with pytest.raises(RequestError, match="larger than the 1 MiB"):
        add(store, "vast", size=2**20)
    with pytest.raises(RequestError, match="within 1 MiB"):
        turns(store, "idle15")
    assert (turns(store, "idle22"), len(turns(store, "29"))) == (["idle22"], 30)
    store.sweep()
    assert (tmp_path / "state" / FILE_NAME).stat().st_size <= 2**20


def test_only_the_owner_can_read_the_files(store, tmp_path):
    add(store, "a")
    folder = tmp_path / "state"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert [stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()] == [0o600] * 3


def test_a_saved_response_outlives_a_kill(tmp_path):
    program = f"""
import os, pathlib
from gateway.store.responses import Record, ResponseStore, StoreSettings
store = ResponseStore(StoreSettings(pathlib.Path({str(tmp_path)!r})))
store.save("key", Record("a", "a", None, b"items of a", b"", b""))
os.kill(os.getpid(), {signal.SIGKILL})
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    with closing(ResponseStore(StoreSettings(tmp_path))) as store:
        assert turns(store, "a") == ["a"]


def test_a_file_that_cannot_be_used_stops_start_up_and_is_left_alone(tmp_path):
    path = tmp_path / FILE_NAME
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    for content, words in [(path.read_bytes(), "version 99"), (b"notes " * 99, "not a database")]:
        path.write_bytes(content)
        with pytest.raises(StartupError, match=f"{words}.*--no-store"):
            ResponseStore(StoreSettings(tmp_path))
        assert path.read_bytes() == content


def test_the_flags(monkeypatch, capsys):
    parser = argparse.ArgumentParser()
    add_store_arguments(parser)

    def read(*flags):
        return read_store_settings(parser.parse_args(flags))

    monkeypatch.setenv("XDG_STATE_HOME", "/state")
    assert read() == StoreSettings(Path("/state/callgate"), 30, 1024)
    monkeypatch.delenv("XDG_STATE_HOME")
    assert read().folder == Path.home() / ".local/state/callgate"
    flags = ["--store-dir", "/data", "--store-retention-days", "0.5", "--store-max-mib", "8"]
    assert read(*flags) == StoreSettings(Path("/data"), 0.5, 8)
    assert read("--no-store") is None
    with pytest.raises(SystemExit):
        read("--store-retention-days", "0")
    assert "not above zero" in capsys.readouterr().err
