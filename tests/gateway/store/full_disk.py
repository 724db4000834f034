"""Run by test_sqlite.py on a folder that is a small file system of its own."""

import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

from gateway.errors import RequestError
from gateway.settings.store import StoreSettings
from tests.gateway.store.support import on_disk, opened

DISK = Path(sys.argv[1])
SETTINGS = StoreSettings(DISK / "store")


def fill_the_disk():
    with suppress(OSError), (DISK / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


def add_until_refused(store, name):
    for number in count():
        try:
            store.add(f"{name}{number}.", size=100_000)
        except RequestError as error:
            refusal = (error.status, "disk is full" in str(error))
            break
    assert refusal == (507, True), refusal
    return number


def delete(store, id):
    assert store.turns(id) == [id]
    store.delete("key", id)
    assert f"items of {id}".encode() not in on_disk(SETTINGS.folder)


with opened(SETTINGS) as store:
    store.add("large", size=7 * 2**20)
    # First the store fills the disk itself, and then another program takes whatever comes free.
    saved = add_until_refused(store, "a")
    assert saved > 20, saved
    for id in ("a0.", "large", "a1.", "a2."):
        fill_the_disk()
        delete(store, id)
    store.add("there is room again")
    fill_the_disk()
    add_until_refused(store, "b")
fill_the_disk()
with opened(SETTINGS) as store:
    delete(store, "a3.")
    for number in range(4, saved):
        store.turns(f"a{number}.")
    (DISK / "filler").unlink()
    store.add("at last", size=100_000)
