"""An engine's processes do not notice that the gateway was killed, and would keep their GPUs."""

import multiprocessing
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

# `read` fails if the pipe closes with no line in it, which only our death can bring about.
_WATCHDOG = 'read line || kill "$@"'


@contextmanager
def children_tied_to_us() -> Iterator[None]:
    """If this process is killed meanwhile, its present children get a SIGTERM."""
    pids = [str(child.pid) for child in multiprocessing.active_children()]
    if not pids:
        yield
        return
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "watchdog", *pids], stdin=subprocess.PIPE
    )
    try:
        yield
    finally:
        watchdog.communicate(b"\n")
