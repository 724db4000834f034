import pytest

from gateway.engines.tracing import trace_headers
from gateway.settings.http import Access
from tests.serving import CHAT, HI


async def stamp(request, call_next):
    response = await call_next(request)
    response.headers["x-stamp"] = "yes"
    return response


class LendKey:
    def __init__(self, app):
        self.app = app

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            scope["headers"] = [*scope["headers"], (b"x-api-key", b"k")]
        await self.app(scope, receive, send)


@pytest.mark.parametrize("prefix", ["", "/llm"])
def test_routes_and_guards_are_the_same_with_and_without_the_root_path(guarded, prefix):
    client = guarded(root_path="/llm", access=Access(("k",))).client
    key = {"x-api-key": "k"}
    assert client.get(f"{prefix}/health").status_code == 200
    assert client.post(f"{prefix}/v1/messages", json=HI).json()["type"] == "error"
    assert client.post(prefix + CHAT, json=HI).status_code == 401
    assert client.post(prefix + CHAT, json=HI, headers=key).status_code == 200
    assert "/llm/openapi.json" in client.get(f"{prefix}/docs", headers=key).text


@pytest.mark.parametrize("stream", [False, True])
def test_the_operators_middleware_comes_before_the_key_check(guarded, stream):
    names = (f"{__name__}.stamp", f"{__name__}.LendKey")
    reply = guarded(middleware=names, access=Access(("k",))).post(stream=stream)
    assert (reply.status_code, reply.headers["x-stamp"]) == (200, "yes")
    assert "finish_reason" in reply.text


def test_the_docs_can_be_left_out(guarded):
    client = guarded(docs=False).client
    assert [client.get(path).status_code for path in ("/docs", "/openapi.json")] == [404, 404]
    assert client.get("/version").json()["engine"] == "scripted"


def test_each_requests_own_trace_reaches_the_engine(guarded):
    seen, trace = [], {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
    gateway = guarded(lambda job: seen.append(trace_headers.get()) or [100])
    gateway.post(trace, n=2)
    gateway.post()
    assert seen == [trace, trace, {}]
