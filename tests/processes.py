"""Real servers as child processes, for the end-to-end tests and the checks in benchmarks/."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support import GRANITE, wait_until

START_SECONDS = 400
SERVING = r"at (http://\S+)/v1"
VLLM_SERVING = "Application startup complete"
# Without bfloat16 units, a CPU takes four times as long over a prompt in the model's own type.
QUICK_DTYPE = "" if "bf16" in Path("/proc/cpuinfo").read_text() else "--dtype float32"
# What callgate sets for its own engine.
PRIVATE = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}

# The worker then shares the engine's process, as on one GPU, which saves a quarter of a start.
ONE_PROCESS = {"VLLM_ENABLE_V1_MULTIPROCESSING": "0"}


@dataclass
class Process:
    process: psutil.Popen
    log: Path

    def wait_for(self, pattern):
        def found():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(pattern, self.log.read_text())

        wait_until(found, START_SECONDS)
        return found()


@contextmanager
def running(command, folder, **environment):
    """On leaving, SIGTERM must end the process and all its children."""
    folder.mkdir(exist_ok=True)
    log = folder / "log"
    with log.open("w") as output:
        process = psutil.Popen(
            command,
            stdout=output,
            stderr=subprocess.STDOUT,
            env={
                **os.environ,
                "VLLM_CPU_KVCACHE_SPACE": "2",
                # vLLM would compile its logprob helpers, which needs a C++ compiler and 20 seconds.
                "TORCHDYNAMO_DISABLE": "1",
                "XDG_STATE_HOME": str(folder),
                **environment,
            },
        )
    children = []
    try:
        yield Process(process, log)
    finally:
        if process.is_running():
            children = process.children(recursive=True)
            process.terminate()
        process.wait(60)
    _, left_behind = psutil.wait_procs(children, timeout=20)
    assert [child for child in left_behind if child.status() != psutil.STATUS_ZOMBIE] == []


def callgate(arguments, folder, **environment):
    """`wait_for(SERVING)[1]` is its URL."""
    command = [Path(sys.executable).with_name("callgate"), "serve", *arguments.split()]
    return running([*command, "--port", "0"], folder, **environment)


def vllm_command(model, port, arguments):
    # The community CPU build's `vllm` command does not start, but this is the same server.
    server = f"-m vllm.entrypoints.openai.api_server --model {model} --host 127.0.0.1 --port {port}"
    return [sys.executable, *server.split(), *arguments.split()]


def vllm_server(port, arguments, folder):
    flags = f"--enforce-eager --max-model-len 2048 {QUICK_DTYPE} {arguments}"
    return running(vllm_command(GRANITE, port, flags), folder, **PRIVATE, **ONE_PROCESS)
