"""Work that a client's input can make expensive, done where it can be stopped.

No estimate tells what a pattern or a grammar will cost, and native code cannot be interrupted. So
such work runs in another process, which the kernel ends at a limit on CPU time or on memory.
"""

import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# For one job.
MAX_SECONDS = 0.6
MAX_BYTES = 512 * 2**20
LIMITS = f"{MAX_SECONDS} s of CPU time or {MAX_BYTES >> 20} MiB"
# After a longer job, a worker may hold much memory, which the next job would lack.
_SECONDS_TO_RETIRE = 0.1
_SECONDS_IN_A_HURRY = 0.1


class Overrun(Exception):
    """The work went beyond a limit, or crashed."""


class WouldWait(Exception):
    """The work needs a worker, and this thread must not wait for one."""


class _Thread(threading.local):
    may_wait = True
    confined_seconds = 0.0

    def seconds(self) -> float:
        return time.thread_time() + self.confined_seconds


_thread = _Thread()


def confined(
    work: Callable[[*Arguments], T], *arguments: *Arguments, limit: float = MAX_SECONDS
) -> T:
    """Blocks. The work, its arguments and its result or exception must be picklable."""
    if not _thread.may_wait:
        raise WouldWait
    worker = _workers.given((work, arguments, limit))
    result: T
    try:
        result, error, seconds = worker.recv()
    except (EOFError, ConnectionError):
        _thread.confined_seconds += limit
        worker.close()
        raise Overrun from None
    _thread.confined_seconds += seconds
    if seconds < _SECONDS_TO_RETIRE:
        _workers.idle.append(worker)
    else:
        worker.close()
    if error:
        raise error
    return result


@contextmanager
def without_waiting() -> Iterator[None]:
    """Meanwhile, `confined` raises `WouldWait` in this thread."""
    _thread.may_wait = False
    try:
        yield
    finally:
        _thread.may_wait = True


class Budget:
    """For a series of steps, each of them bounded: their CPU time, in this thread and confined."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._started = _thread.seconds()

    def is_spent(self) -> bool:
        """A series that is getting long raises `WouldWait` as `confined` does."""
        used = _thread.seconds() - self._started
        if used > _SECONDS_IN_A_HURRY and not _thread.may_wait:
            raise WouldWait
        return used > self._seconds


def warm_up() -> None:
    """The first worker would take seconds to start. This does not block."""
    _workers.nursery()


class _Workers:
    def __init__(self) -> None:
        self.idle: list[Connection] = []
        self._nursery: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._lock = threading.Lock()

    def given(self, job: object) -> Connection:
        # An idle one may have been killed from outside, which is no fault of this job.
        with suppress(IndexError, ConnectionError):
            (worker := self.idle.pop()).send(job)
            return worker
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self.nursery(), [b"."], [theirs.fileno()])
        worker = Connection(ours.detach())
        worker.recv_bytes()
        worker.send(job)
        return worker

    def nursery(self) -> socket.socket:
        """It forks a worker for each socket that it is sent, and ends when we do."""
        with self._lock:
            if self._nursery is None or self._nursery[0].poll() is not None:
                ours, theirs = socket.socketpair()
                command = [sys.executable, "-P", "-m", f"{__name__}.nursery"]
                with theirs:
                    orders = theirs.fileno()
                    process = subprocess.Popen(command, stdin=orders, start_new_session=True)
                self._nursery = process, ours
            return self._nursery[1]


_workers = _Workers()
