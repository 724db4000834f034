"""Listening on a Unix socket."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gateway.errors import StartupError


@contextmanager
def bind_unix(path: str) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            _remove_if_stale(path)
            listener.bind(path)
        except OSError as error:
            raise StartupError(f"Cannot listen on {path}: {error}") from error
        try:
            yield listener
        finally:
            Path(path).unlink(missing_ok=True)


def _remove_if_stale(path: str) -> None:
    """A server that was killed leaves its socket's file behind."""
    if Path(path).is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            try:
                probe.connect(path)
            except ConnectionRefusedError:
                Path(path).unlink()
