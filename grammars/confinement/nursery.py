"""The process that workers are forked from, so that a new one is ready in milliseconds."""

import gc
import importlib
import os
import pickle
import resource
import signal
import socket
import sys
import time
from multiprocessing.connection import Connection

import psutil

from grammars.confinement import MAX_BYTES

_PRELOADED = ("xgrammar", "grammars.cache")
# References can chain a schema's shapes far deeper than its JSON is nested.
_PICKLING_DEPTH = 50_000


def main() -> None:
    for module in _PRELOADED:
        importlib.import_module(module)
    # Or a worker's first collection would copy every page.
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    orders = socket.socket(fileno=sys.stdin.fileno())
    while sockets := socket.recv_fds(orders, 1, 1)[1]:
        with Connection(sockets[0]) as gateway:
            if os.fork() == 0:
                try:
                    orders.close()
                    _confine()
                    _serve(gateway)
                finally:
                    os._exit(0)
    os._exit(0)


def _confine() -> None:
    most = psutil.Process().memory_info().vms + MAX_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (most, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # The libraries' messages quote the client's text.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def _serve(gateway: Connection) -> None:
    gateway.send_bytes(b"ready")
    while True:
        work, arguments, limit = gateway.recv()
        started = time.process_time()
        # Its signal has no handler, and so ends the process even in native code.
        signal.setitimer(signal.ITIMER_PROF, limit)
        try:
            outcome: tuple[object, Exception | None] = work(*arguments), None
        except MemoryError:
            return
        except Exception as error:
            outcome = None, error
        reply = _pickled((*outcome, time.process_time() - started))
        signal.setitimer(signal.ITIMER_PROF, 0)
        gateway.send_bytes(reply)


def _pickled(value: object) -> bytes:
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(_PICKLING_DEPTH)
    pickled = pickle.dumps(value)
    sys.setrecursionlimit(usual)
    return pickled


if __name__ == "__main__":
    main()
