"""`callgate serve` as a real process. Class scope keeps one embedded model in memory at a time."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import openai
import psutil
import pytest

from tests.e2e.adapter import write_adapter
from tests.serving import free_port
from tests.support import GRANITE, wait_until

START_SECONDS = 400


@dataclass
class Server:
    process: psutil.Popen
    log: Path
    url: str
    client: openai.OpenAI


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


@pytest.fixture(scope="package", autouse=True)
def starting_upstream(request, tmp_path_factory):
    """If a later test needs vLLM's own server, it starts while the earlier ones run."""
    if not any("upstream" in item.fixturenames for item in request.session.items):
        yield None
        return
    folder, port = tmp_path_factory.mktemp("upstream"), free_port()
    arguments = (
        f"-m vllm.entrypoints.openai.api_server --model {GRANITE} --host 127.0.0.1 --port {port} "
        "--enforce-eager --max-model-len 2048 --api-key sesame --enable-prompt-tokens-details "
        f"--enable-lora --lora-modules noise={write_adapter(GRANITE, folder)}"
    )
    private = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    with running([sys.executable, *arguments.split()], folder, **private) as process:
        yield process, f"http://127.0.0.1:{port}"


@pytest.fixture(scope="package")
def upstream(starting_upstream):
    """The URL of a vLLM server with Granite, the key "sesame" and an adapter called "noise"."""
    process, url = starting_upstream
    process.wait_for("Application startup complete")
    return url


@pytest.fixture(scope="class")
def arguments(request):
    return request.cls.arguments


@pytest.fixture(scope="class")
def server(arguments, tmp_path_factory):
    """Serves, as the model "m", whatever the test class gives as its `arguments`."""
    command = [Path(sys.executable).with_name("callgate"), "serve", *arguments.split()]
    command += ["--port", "0", "--max-model-len", "2048", "--served-model-name", "m"]
    with running(command, tmp_path_factory.mktemp("server")) as started:
        url = started.wait_for(r"at (http://\S+)/v1")[1]
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, timeout=120)
        yield Server(started.process, started.log, url, client)
