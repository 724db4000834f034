"""The real app on a loopback port, with Granite's tokenizer and a scripted engine."""

import logging
import socket
import threading
from dataclasses import replace

import httpx
import openai
import pytest
import uvicorn
from cachetools import cached
from transformers import AutoTokenizer

from gateway.engines.protocol import ModelInfo, TokenizerSource
from gateway.metrics import Metrics
from gateway.model import loading
from gateway.model.dialect import choose_dialect
from gateway.policy import Policy
from gateway.prompt.adapt import Adapter
from gateway.prompt.probe import Probe
from gateway.prompt.template import ChatTemplate
from gateway.server.app import create_app
from gateway.server.run import load_pipeline
from gateway.settings import Settings
from parsers.formats import FORMATS
from tests.scripted_engine import ScriptedEngine
from tests.support import GRANITE, NO_TLS, accepts, complete, replanned, user, wait_until


@pytest.fixture(scope="session")
def granite():
    return AutoTokenizer.from_pretrained(GRANITE)


@pytest.fixture(scope="session")
def pipeline(granite):
    info = ModelInfo(context_length=2048, sampling_defaults={"temperature": 0.6, "top_k": 20})
    engine = ScriptedEngine(TokenizerSource(GRANITE), info, granite.eos_token_id, lambda job: [])
    return load_pipeline(Settings(("m",), Policy()), engine)


class Gateway:
    def __init__(self, pipeline, tokenizer, outputs, settings):
        self.jobs = []
        self.tokenizer = tokenizer

        def script(job):
            output = outputs[len(self.jobs) % len(outputs)]
            output = output(job) if callable(output) else output
            self.jobs.append(job)
            return tokenizer.encode(output) if isinstance(output, str) else output

        self.engine = replace(pipeline.engine, script=script)
        pipeline = replanned(pipeline, policy=settings.policy)
        pipeline = replace(pipeline, engine=self.engine, metrics=Metrics("m"))
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.client = openai.OpenAI(
            base_url=f"{self.url}/v1",
            api_key="none",
            max_retries=0,
            http_client=openai.DefaultHttpxClient(**NO_TLS),
        )
        app = create_app(pipeline, settings)
        self.server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        self.thread = threading.Thread(target=self.server.run, args=([listener],))
        self.thread.start()
        wait_until(lambda: self.server.started)

    def admits(self, turn):
        """Whether the last job could give this turn, of which its prompt may hold the start."""
        job = self.jobs[-1]
        written = self.tokenizer.decode(job.prompt).rpartition("<|end_of_role|>")[2]
        return turn.startswith(written) and accepts(job.tag, turn.removeprefix(written))

    def complete(self, stream=False, **fields):
        return complete(self.client, stream=stream, model="m", messages=[user("Hi")], **fields)

    def post(self, timeout=20, **fields):
        body = {"model": "m", "messages": [user("Hi")], **fields}
        return httpx.post(f"{self.url}/v1/chat/completions", json=body, timeout=timeout, **NO_TLS)


@pytest.fixture
def serve(pipeline, granite):
    """Start a gateway whose engine plays the given outputs in turn."""
    started = []

    def start(*outputs, pipeline=pipeline, settings=None, **policy):
        settings = Settings(("m", "org/alias"), Policy(**policy), **settings or {})
        started.append(Gateway(pipeline, granite, outputs or ["Hello."], settings))
        return started[-1]

    yield start
    for gateway in started:
        gateway.server.should_exit = True
        gateway.thread.join()


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def with_template(pipeline, granite):
    """Granite's pipeline under another template, without loading the tokenizer again."""

    def build(source, name=None, reasoning=None, reference=granite):
        template = ChatTemplate(reference, source)
        dialect = choose_dialect(template, name, reasoning)
        habits = Probe(template).habits(None if dialect.foreign else dialect.format)
        adapter = Adapter(habits, dialect.format, dialect.thinking)
        prompts = replace(pipeline.planner.prompts, template=template, adapter=adapter)
        return replanned(pipeline, dialect=dialect, prompts=prompts)

    return build


_load_once = cached({}, key=lambda *arguments: repr(arguments))(loading.load_front_end)


@pytest.fixture
def tokenizer_kept(monkeypatch):
    """Commands with equal flags share what the first one has loaded."""
    monkeypatch.setattr(loading, "load_front_end", _load_once)


@pytest.fixture(autouse=True)
def _log_handlers_removed():
    """A command that runs in this process binds them to a stream that ends with its test."""
    yield
    for name in ("gateway", "uvicorn"):
        logging.getLogger(name).handlers.clear()


@pytest.fixture(autouse=True)
def _formats_restored():
    before = dict(FORMATS)
    yield
    FORMATS.clear()
    FORMATS.update(before)
