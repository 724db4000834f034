"""An engine's processes do not notice that the gateway was killed, and would keep their GPUs."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from gateway.engines.processes import engine_processes

# `read` fails if the pipe closes with no line in it, which only our death can bring about.
# A process that is stuck in native code never gets to handle a SIGTERM.
_WATCHDOG = 'read line || { kill "$@"; sleep 3; kill -KILL "$@"; } 2>/dev/null'


@contextmanager
def children_tied_to_us() -> Iterator[None]:
    """If this process is killed meanwhile, so are the engine's."""
    pids = [str(process.pid) for process in engine_processes()]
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
