"""`serve` on the main thread, where it gets real signals, with its clients on another."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest

from gateway.errors import StartupError
from gateway.policy import Policy
from gateway.server import run as server
from gateway.settings import Settings
from gateway.settings.http import Access, HttpSettings, Limits
from tests.serving import CHAT, HI, endless, free_port, last_event
from tests.support import wait_until


@pytest.fixture
def engine(pipeline):
    return replace(pipeline.engine, script=endless, seconds_per_token=0.02, healthy=True)


@pytest.fixture
def run(pipeline, engine, monkeypatch):
    def load(settings, engine):
        return replace(pipeline, engine=engine, model=engine.info)

    def serve(port=0, host="127.0.0.1", **http):
        settings = Settings(("m",), Policy(), host, port, http=HttpSettings(**http))
        server.serve(settings, lambda: engine)

    monkeypatch.setattr(server, "load_pipeline", load)
    handler = signal.getsignal(signal.SIGTERM)
    yield serve
    signal.signal(signal.SIGTERM, handler)


def test_a_unix_socket_replaces_a_stale_one_and_is_removed(run, tmp_path):
    path = str(tmp_path / "s")
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(path)

    def ask():
        with httpx.Client(transport=httpx.HTTPTransport(uds=path, retries=6)) as client:
            try:
                return client.post(f"http://localhost{CHAT}", json={**HI, "max_tokens": 1})
            finally:
                os.kill(os.getpid(), signal.SIGTERM)

    with ThreadPoolExecutor() as pool:
        reply = pool.submit(ask)
        run(unix_socket=path)
    assert (reply.result().status_code, os.path.exists(path)) == (200, False)


def answers(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/ready").is_success
    except httpx.TransportError:
        return False


def post(port, **fields):
    wait_until(lambda: answers(port))
    return httpx.post(f"http://127.0.0.1:{port}{CHAT}", json={**HI, **fields}, timeout=60)


def test_sigterm_lets_requests_finish_until_the_deadline_then_tells_the_rest(run, engine):
    port, told_to_stop = free_port(), []

    def until_told(job):
        while job.sampling.seed is None or not told_to_stop:
            yield 100

    def terminate():
        try:
            wait_until(lambda: engine.running == 3)
        finally:
            os.kill(os.getpid(), signal.SIGTERM)
        wait_until(lambda: not answers(port))
        told_to_stop.append(True)

    engine.script = until_told
    with ThreadPoolExecutor(4) as pool:
        requests = [{"stream": True, "seed": 1}, {"stream": True}, {}]
        replies = [pool.submit(post, port, **fields) for fields in requests]
        pool.submit(terminate)
        run(port, limits=Limits(shutdown_seconds=2))
    finishing, streamed, whole = (reply.result() for reply in replies)
    assert last_event(finishing.text) == "[DONE]"
    assert "shutting down" in last_event(streamed.text)["error"]["message"]
    assert (whole.status_code, whole.headers["retry-after"]) == (503, "1")
    assert (engine.running, engine.healthy) == (0, False)


def test_the_server_fails_when_its_engine_dies(run, engine):
    port = free_port()

    def kill_the_engine():
        try:
            return post(port, max_tokens=1)
        finally:
            engine.healthy = False

    with ThreadPoolExecutor(1) as pool:
        earlier = pool.submit(kill_the_engine)
        with pytest.raises(StartupError, match="engine has died"):
            run(port)
    assert earlier.result().status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", ""])
def test_beyond_loopback_needs_a_key_or_no_auth(host):
    def start(access):
        settings = Settings(("m",), Policy(), host, 0, http=HttpSettings(access))
        server.serve(settings, lambda: {}["the engine's turn"])

    with pytest.raises(StartupError, match="--no-auth"):
        start(Access())
    for access in (Access(keys=("k",)), Access(no_auth=True)):
        with pytest.raises(KeyError, match="the engine's turn"):
            start(access)


@pytest.mark.parametrize("adapters", [("m",), ("a", "a")])
def test_an_adapter_cannot_take_a_served_name(run, engine, adapters):
    engine.info = replace(engine.info, adapters=adapters)
    with pytest.raises(StartupError, match="name of another"):
        run()
