import re

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from gateway.api.common.exchange import presented_key
from gateway.server.middleware.access import AccessControl
from gateway.settings.http import Access
from tests.serving import CHAT
from tests.support import metric

KEYS = Access(keys=("first", "sécond"))
PAGE = "https://app.example"


def test_every_route_but_the_probes_needs_a_key(guarded):
    gateway = guarded(access=KEYS)
    description = gateway.client.get("/openapi.json", headers={"x-api-key": "first"}).json()
    routes = [(m, path) for path, methods in description["paths"].items() for m in methods]
    routes += [("get", path) for path in ("/docs", "/openapi.json", "/nothing", "/health/")]
    statuses = {
        (method, path): gateway.client.request(method, re.sub("{.*?}", "x", path)).status_code
        for method, path in routes
    }
    assert {route: status for route, status in statuses.items() if status != 401} == {
        ("get", path): 200 for path in ("/health", "/ready", "/metrics")
    }
    assert metric(gateway.url, "callgate_refusals_total", reason="unauthorized") == len(routes) - 3
    refusal = gateway.post()
    assert refusal.json()["error"]["code"] == "invalid_api_key"
    assert refusal.headers["www-authenticate"] == "Bearer"


def test_either_key_in_either_header_and_nothing_else(guarded):
    gateway = guarded(access=KEYS)
    good = [{"authorization": "bearer first"}, {"x-api-key": "sécond".encode()}]
    bad = [{"x-api-key": key} for key in ("", "firs", "first1", "FIRST", b"\xff")]
    bad += [{"authorization": value} for value in ("Bearer", "first", "Basic first")]
    assert [gateway.post(headers).status_code for headers in good] == [200] * len(good)
    assert [gateway.post(headers).status_code for headers in bad] == [401] * len(bad)


def test_of_two_headers_the_valid_one_names_the_caller():
    async def name_the_caller(scope, receive, send):
        headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        await PlainTextResponse(presented_key(headers))(scope, receive, send)

    client = TestClient(AccessControl(name_the_caller, KEYS, "127.0.0.1"))
    for ours, other in [("first", "dummy"), ("dummy", "first")]:
        headers = {"x-api-key": ours, "authorization": f"Bearer {other}"}
        assert client.get("/", headers=headers).text == "first"


@pytest.mark.parametrize(
    ("access", "statuses"),
    [
        (Access(), [200, 200, 200, 403, 403, 403, 403, 403, 403]),
        (Access(no_auth=True), [200, 200, 200, 200, 200, 403, 403, 403, 403]),
        (Access(origins=(PAGE,)), [200, 200, 200, 403, 403, 403, 403, 403, 200]),
    ],
    ids=["default", "no-auth", "opened"],
)
def test_a_foreign_page_cannot_drive_a_keyless_server(guarded, access, statuses):
    gateway = guarded(access=access)
    attempts = [
        {"origin": gateway.url},
        {"host": "localhost:8000"},
        {"host": "[::1]:8000"},
        {"host": "rebound.example:8000"},
        {"host": "localhost.rebound.example"},
        {"host": "rebound.example:8000", "origin": "http://rebound.example:8000"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"origin": PAGE},
    ]
    assert [gateway.post(headers).status_code for headers in attempts] == statuses


@pytest.mark.parametrize("origins", [(), (PAGE,)], ids=["closed", "opened"])
def test_cors_is_closed_unless_opened(guarded, origins):
    gateway = guarded(access=Access(keys=("first",), origins=origins))
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "x-api-key",
    }
    for page in (PAGE, "https://other.example"):
        preflight = gateway.client.options(CHAT, headers={"origin": page, **asking})
        assert preflight.is_success == (page in origins)
        for reply in (preflight, gateway.post({"origin": page})):
            allowed = reply.headers.get("access-control-allow-origin")
            assert allowed == (page if page in origins else None)
