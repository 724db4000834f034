"""Several front-end processes on one port, under uvicorn's supervisor."""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from prometheus_client.multiprocess import mark_process_dead
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from gateway.errors import StartupError
from gateway.metrics import SHARED_FOLDER_VARIABLE


@contextmanager
def shared_metrics() -> Iterator[None]:
    """The processes that are started meanwhile report the sums of all their metrics."""
    with tempfile.TemporaryDirectory(prefix="callgate-metrics-") as folder:
        os.environ[SHARED_FOLDER_VARIABLE] = folder
        yield


def run_workers(config: uvicorn.Config, listener: socket.socket) -> None:
    with shared_metrics():
        supervisor = _Supervisor(config, [listener])
        supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        raise StartupError("A worker could not start; see the log above.")


class _Supervisor(Multiprocess):
    def keep_subprocess_alive(self) -> None:
        before = {worker.pid for worker in self.processes}
        for worker in self.processes:
            # With this end open here too, we would wait out the heartbeat of a dead worker.
            worker.child_conn.close()
        super().keep_subprocess_alive()
        # Their counters stay in the sums, but their requests are no longer in flight.
        for pid in before - {worker.pid for worker in self.processes}:
            mark_process_dead(pid)

    def terminate_all(self) -> None:
        # While any process holds the socket, new clients would wait instead of being refused.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()
