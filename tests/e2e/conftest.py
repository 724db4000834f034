"""`callgate serve` as a real process. Class scope keeps one embedded model in memory at a time."""

from dataclasses import dataclass
from pathlib import Path

import openai
import psutil
import pytest

from tests.e2e.adapter import write_adapter
from tests.processes import SERVING, VLLM_SERVING, callgate, vllm_server
from tests.serving import free_port
from tests.support import GRANITE


@dataclass
class Server:
    process: psutil.Popen
    log: Path
    url: str
    client: openai.OpenAI


@pytest.fixture(scope="package", autouse=True)
def starting_upstream(request, tmp_path_factory):
    """If a later test needs vLLM's own server, it starts while the earlier ones run."""
    if not any("upstream" in item.fixturenames for item in request.session.items):
        yield None
        return
    folder, port = tmp_path_factory.mktemp("upstream"), free_port()
    adapter = f"--enable-lora --lora-modules noise={write_adapter(GRANITE, folder)}"
    flags = f"--api-key sesame --enable-prompt-tokens-details {adapter}"
    with vllm_server(port, flags, folder) as process:
        yield process, f"http://127.0.0.1:{port}"


@pytest.fixture(scope="package")
def upstream(starting_upstream):
    """The URL of a vLLM server with Granite, the key "sesame" and an adapter called "noise"."""
    process, url = starting_upstream
    process.wait_for(VLLM_SERVING)
    return url


@pytest.fixture(scope="class")
def arguments(request):
    return request.cls.arguments


@pytest.fixture(scope="class")
def server(arguments, request, tmp_path_factory):
    """Serves, as the model "m", whatever the test class gives as its `arguments`."""
    flags = f"{arguments} --max-model-len 2048 --served-model-name m"
    environment = getattr(request.cls, "environment", {})
    with callgate(flags, tmp_path_factory.mktemp("server"), **environment) as started:
        url = started.wait_for(SERVING)[1]
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, timeout=120)
        yield Server(started.process, started.log, url, client)
