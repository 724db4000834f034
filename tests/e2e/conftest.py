"""`callgate serve` as a real process. Class scope keeps one model in memory at a time."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import openai
import psutil
import pytest

from tests.support import wait_until


@dataclass
class Server:
    process: psutil.Process
    log: Path
    url: str
    client: openai.OpenAI


@pytest.fixture(scope="class")
def server(request, tmp_path_factory):
    """Serves, as the model "m", whatever the test class gives as its `arguments`."""
    log = tmp_path_factory.mktemp("server") / "log"
    command = [Path(sys.executable).with_name("callgate"), "serve", *request.cls.arguments.split()]
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--port", "0", "--max-model-len", "2048", "--served-model-name", "m"],
            stdout=output,
            stderr=subprocess.STDOUT,
            # vLLM would compile its logprob helpers, which needs a C++ compiler and 20 seconds.
            env={
                **os.environ,
                "VLLM_CPU_KVCACHE_SPACE": "2",
                "TORCHDYNAMO_DISABLE": "1",
                "XDG_STATE_HOME": str(log.parent),
            },
        )

    def address():
        assert process.poll() is None, log.read_text()
        return re.search(r"at (http://\S+)/v1", log.read_text())

    try:
        wait_until(address, seconds=400)
        url = address()[1]
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, timeout=120)
        server = Server(psutil.Process(process.pid), log, url, client)
        yield server
        children = server.process.children(recursive=True)
    finally:
        process.terminate()
        process.wait(60)
    _, left_behind = psutil.wait_procs(children, timeout=20)
    assert [child for child in left_behind if child.status() != psutil.STATUS_ZOMBIE] == []
