import asyncio
import sqlite3
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from gateway.errors import RequestError, StartupError
from gateway.settings.store import StoreSettings
from gateway.store import responses
from gateway.store.opening import check_store
from gateway.store.sqlite.database import FILE_NAME
from tests.gateway.store.support import DAY, Clock, on_disk, opened
from tests.support import wait_until

VERSION_1 = Path(__file__).parents[1] / "api/store_version_1.sql"
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


@pytest.fixture
def store(tmp_path):
    with opened(StoreSettings(tmp_path / "state", max_mib=1)) as store:
        yield store


def connection(folder):
    return closing(sqlite3.connect(folder / FILE_NAME, isolation_level=None))


def test_only_the_owner_can_read_the_files(store, tmp_path):
    store.add("a")
    folder = tmp_path / "state"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert [stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()] == [0o600] * 4


def test_a_sweep_leaves_no_expired_text_and_a_file_within_the_cap(tmp_path):
    with opened(StoreSettings(tmp_path, max_mib=1), clock := Clock()) as store:
        for number in range(30):
            store.add(str(number), size=100_000)
        store.sweep()
        assert 2**19 < (tmp_path / FILE_NAME).stat().st_size <= 2**20
        assert b"items of 29" in on_disk(tmp_path)
        clock.now += 31 * DAY
        store.sweep()
        assert b"items of" not in on_disk(tmp_path)


def test_a_delete_beside_a_backup_holds_up_nobody_and_overwrites_afterwards(store, tmp_path):
    store.add("secret")
    with connection(tmp_path / "state") as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT * FROM responses").fetchall()
        started = time.monotonic()
        store.delete("key", "secret")
        store.add("next", key="other")
        store.sweep()
        assert store.turns("next", "other") == ["next"]
        assert time.monotonic() - started < 5
        assert backup.execute("SELECT id FROM responses").fetchall() == [("secret",)]
    wait_until(lambda: b"items of secret" not in on_disk(tmp_path / "state"))


def test_a_lock_that_is_held_fails_saves_in_time_and_lets_reads_pass(store, tmp_path, monkeypatch):
    store.add("a")
    monkeypatch.setattr(responses, "PATIENCE_SECONDS", 0.5)
    with connection(tmp_path / "state") as other, ThreadPoolExecutor() as pool:
        other.execute("BEGIN IMMEDIATE")
        for failure in [pool.submit(store.add, id) for id in "bc"]:
            assert (failure.exception().status, failure.exception().code) == (503, "store_busy")
        assert store.turns("a") == ["a"]
    monkeypatch.undo()
    store.add("d", "a")


def test_a_full_disk_is_named_and_delete_makes_room(tmp_path):
    if subprocess.run(f"{' '.join(OWN_MOUNTS)} true", shell=True).returncode:
        pytest.skip("this machine gives a test no file system of its own")
    script = 'mount -t tmpfs -o size=48m disk "$1" && "$0" -m tests.gateway.store.full_disk "$1"'
    subprocess.run([*OWN_MOUNTS, "sh", "-c", script, sys.executable, tmp_path], check=True)


@pytest.mark.parametrize("filling", [b"\0", b"\1", b"\xff"])
def test_damage_is_named_and_the_other_responses_can_be_deleted(tmp_path, filling):
    with opened(StoreSettings(tmp_path)) as store:
        for id in "abc":
            store.add(id, size=50_000)
    with (tmp_path / FILE_NAME).open("r+b") as file:
        file.seek(-5 * 4096, 2)
        file.write(filling * 5 * 4096)
    with opened(StoreSettings(tmp_path)) as store:
        with pytest.raises(RequestError, match="its data is corrupt") as failure:
            store.read("key", "c", "body")
        assert (failure.value.status, str(tmp_path) in str(failure.value)) == (500, False)
        store.delete("key", "a")
        assert (store.turns("b"), b"items of a" in on_disk(tmp_path)) == (["b"], False)
    with opened(StoreSettings(tmp_path)) as store:
        store.add("d", "b")
        store.delete("key", "b")


def test_a_file_of_version_1_keeps_every_row_and_counts_towards_its_key(tmp_path):
    def rows():
        with connection(tmp_path) as database:
            tables = ("conversations", "responses")
            return [database.execute(f"SELECT * FROM {table}").fetchall() for table in tables]

    with connection(tmp_path) as database:
        database.executescript(VERSION_1.read_text())
    before = rows()
    asyncio.run(check_store(StoreSettings(tmp_path)))
    assert rows() == before
    with connection(tmp_path) as database:
        assert database.execute("SELECT * FROM owners").fetchall() == [(before[0][0][1], 400)]


def test_a_file_that_cannot_be_used_stops_start_up_and_is_left_alone(tmp_path):
    path = tmp_path / FILE_NAME
    with connection(tmp_path) as database:
        database.execute("PRAGMA user_version = 99")
    for content, words in [(path.read_bytes(), "version 99"), (b"notes " * 99, "not a database")]:
        path.write_bytes(content)
        with pytest.raises(StartupError, match=f"{words}.*--no-store"):
            asyncio.run(check_store(StoreSettings(tmp_path)))
        assert path.read_bytes() == content
