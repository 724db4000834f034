"""Stopping Python code that has run for too long.

A template is a program, and no size of its input tells what it will cost. A watcher therefore
raises an exception in the thread that runs it, which costs nothing to work that ends in time.
"""

import ctypes
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TypeVar

from grammars.confinement import Budget

T = TypeVar("T")

# Just beyond what a `Budget` allows outside the slow lane.
_FIRST_TRY_SECONDS = 0.11
_SECONDS_BETWEEN_LOOKS = 0.05

# For each thread, its CPU clock and the reading at which it is stopped.
_deadlines: dict[int, tuple[int, float]] = {}
_lock = threading.Lock()
# Several would end no sooner, and would take the interpreter from the event loop.
_one_long_run = threading.Lock()


class Overtime(BaseException):
    """No `Exception`, so that the code which is stopped does not catch it."""


def within(seconds: float, work: Callable[[], T]) -> T:
    """The work may be stopped anywhere and run again, so it must change nothing that is shared."""
    budget = Budget(seconds)
    with suppress(Overtime):
        return watched(_FIRST_TRY_SECONDS, work)
    if budget.is_spent():
        raise Overtime
    with _one_long_run:
        return watched(seconds, work)


def watched(seconds: float, work: Callable[[], T]) -> T:
    _start_watcher()
    thread = threading.get_ident()
    # macOS has no clock for another thread.
    is_linux = sys.platform == "linux"
    clock = time.pthread_getcpuclockid(thread) if is_linux else time.CLOCK_PROCESS_CPUTIME_ID
    try:
        with _lock:
            _deadlines[thread] = clock, time.clock_gettime(clock) + seconds
        return work()
    finally:
        # An exception that was sent meanwhile arrives here, before the caller goes on.
        with _lock:
            _deadlines.pop(thread, None)


@cache
def _start_watcher() -> None:
    threading.Thread(target=_watch, name="time-limit", daemon=True).start()


def _watch() -> None:
    while True:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        with _lock:
            for thread, (clock, deadline) in list(_deadlines.items()):
                if time.clock_gettime(clock) > deadline:
                    del _deadlines[thread]
                    stop = ctypes.pythonapi.PyThreadState_SetAsyncExc
                    stop(ctypes.c_ulong(thread), ctypes.py_object(Overtime))
