"""The app under the server's own configuration, with a scripted engine."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import httpx
import pytest

from gateway.metrics import Metrics
from gateway.policy import Policy
from gateway.server.app import create_app
from gateway.server.run import uvicorn_config
from gateway.settings import Settings
from gateway.settings.http import HttpSettings, Limits
from tests.scripted_engine import ScriptedEngine
from tests.serving import CHAT, HI, in_thread


@dataclass
class Guarded:
    port: int
    engine: ScriptedEngine
    client: httpx.Client

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def post(self, headers=None, **fields):
        return self.client.post(CHAT, json={**HI, **fields}, headers=headers)

    def stream(self, **fields):
        return self.client.stream("POST", CHAT, json={**HI, "stream": True, **fields})


@pytest.fixture(autouse=True)
def no_handler_outlives_its_test():
    yield
    for name in ("gateway", "uvicorn"):
        logging.getLogger(name).handlers.clear()
        logging.getLogger(name).setLevel(logging.NOTSET)


@pytest.fixture
def guarded(pipeline):
    """Start a gateway with the given `HttpSettings` fields. `limits` is a dictionary."""
    with ExitStack() as stack:

        def start(script=lambda job: [100], pause=0.0, limits=None, **fields):
            http = HttpSettings(limits=Limits(**limits or {}), **fields)
            engine = replace(pipeline.engine, script=script, seconds_per_token=pause)
            own = replace(pipeline, engine=engine, metrics=Metrics("m"))
            build_app = partial(create_app, own, Settings(("m",), Policy(), http=http))
            port = stack.enter_context(in_thread(uvicorn_config(build_app, http)))
            client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=20)
            return Guarded(port, engine, stack.enter_context(client))

        yield start
