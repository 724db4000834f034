"""Disk space that is set aside for deleting, since SQLite has to write in order to delete."""

import os
from contextlib import suppress
from pathlib import Path

FILE_NAME = "responses.reserve"
# The database grows by what the write-ahead log holds, which is emptied at about 4 MiB.
_LOG_BYTES = 5 * 2**20


class Reserve:
    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE_NAME
        self._size = max(self._held(), _LOG_BYTES)

    def cover(self, response_bytes: int) -> None:
        """Hold enough to delete a response of this size, or raise `OSError`."""
        # Once to move it from the log to the database, and once to log its overwriting.
        size = max(self._size, _LOG_BYTES + 2 * response_bytes)
        if (held := self._held()) < size:
            self._path.touch(0o600)
            try:
                with self._path.open("ab") as file:
                    # Zeros would take no room on a file system that compresses.
                    file.write(os.urandom(size - held))
            except OSError:
                os.truncate(self._path, min(self._held(), self._size))
                raise
        self._size = size

    def release(self) -> None:
        with suppress(FileNotFoundError):
            os.truncate(self._path, 0)

    def _held(self) -> int:
        try:
            return self._path.stat().st_size
        except FileNotFoundError:
            return 0
