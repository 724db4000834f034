"""Several front-end processes on one engine, started as `vllm serve` starts its own."""

import argparse
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import wait
from typing import Any

from vllm.v1.engine.utils import bind_engine_zmq_listeners, launch_core_engines
from vllm.v1.executor import Executor
from vllm.v1.utils import APIServerProcessManager

# Beyond the time that requests are given to finish.
_GRACE_SECONDS = 5


@contextmanager
def engine_with_front_ends(
    config: Any,
    args: Any,
    listener: socket.socket,
    front_end: Callable[[socket.socket, dict[str, Any]], None],
) -> Iterator[Callable[[], list[int | None]]]:
    """Each process gets the listener, and vLLM's settings for its connection to the engine.

    Yields a function that waits until any process ends, and returns the front ends' exit codes.
    """
    count = config.parallel_config._api_process_count
    sockets = bind_engine_zmq_listeners(config, count)
    executor, has_stats = Executor.get_class(config), not args.disable_log_stats
    shared = argparse.Namespace(front_end=front_end, max_num_queued_reqs=args.max_num_queued_reqs)
    with ExitStack() as stack:
        with launch_core_engines(config, executor, has_stats, sockets.addresses) as launch:
            engines: Any = launch.engine_manager
            coordinator = launch.coordinator
            for manager in filter(None, (coordinator, engines)):
                stack.callback(manager.shutdown)
            servers = APIServerProcessManager(
                listen_address="",
                sock=listener,
                args=shared,
                num_servers=count,
                input_listeners=sockets.inputs,
                output_listeners=sockets.outputs,
                target_server_fn=_run,
                stats_update_address=coordinator.get_stats_publish_address()
                if coordinator
                else None,
                tensor_queue=launch.tensor_queue,
            )
            stack.callback(servers.shutdown, timeout=args.shutdown_timeout + _GRACE_SECONDS)
            launch.watched_frontend_processes = servers.processes

        def wait_for_an_end() -> list[int | None]:
            processes = [*servers.processes, *getattr(engines, "processes", ())]
            ended = wait([process.sentinel for process in processes])
            for process in processes:
                if process.sentinel in ended:
                    process.join()
            return [process.exitcode for process in servers.processes]

        yield wait_for_an_end


def _run(_: str, listener: socket.socket, shared: argparse.Namespace, client: Any) -> None:
    shared.front_end(listener, client)
