import socket

import pytest

from gateway.prompt.builder import PromptBuilder
from gateway.settings.http import Access
from tests.serving import CHAT, HI, raw_request
from tests.support import hermes, metric, user, wait_until, weather_tool


def logged(capsys, requests):
    """The log, once it has the closing line of that many requests."""
    parts = []
    wait_until(
        lambda: parts.append(capsys.readouterr().err) or "".join(parts).count("'/v1") >= requests
    )
    return "".join(parts)


@pytest.mark.parametrize("asked", [False, True])
def test_the_log_has_ids_and_no_content_unless_asked(guarded, granite, capsys, asked):
    outputs = [hermes("get_weather", {"city": ["SECRET"]}), hermes("get_weather", "SECRET")]

    def script(job):
        return granite.encode(outputs.pop()) if outputs else {}["SEC" + "RET"]

    gateway = guarded(script, access=Access(keys=("sesame",)), log_content=asked)
    replies = [
        gateway.post({"x-api-key": key}, messages=[user("SECRET")], tools=[weather_tool()])
        for key in ("sesame", "sesame", "sesame", "sesame2")
    ]
    log = logged(capsys, len(replies))
    for reply in replies:
        line = f"[{reply.headers['x-request-id']}] 127.0.0.1 POST '/v1/chat/completions' "
        assert f"{line}{reply.status_code} " in log
    assert f"[{replies[2].headers['request-id']}] A request failed" in log
    assert "KeyError" in log
    assert "sesame" not in log
    assert ("SECRET" in log) == ("KeyError: 'SECRET'" in log) == ('"content"' in log) == asked


def test_a_clients_text_cannot_forge_a_line(guarded, capsys):
    client = guarded().client
    kept = client.get("/v1/x%0AERROR forged?key=sesame", headers={"x-request-id": "trace-7"})
    replaced = client.get("/v1/models", headers={"x-request-id": "a] forged ["})
    assert kept.headers["x-request-id"] == "trace-7"
    assert replaced.headers["x-request-id"].startswith("req_")
    log = logged(capsys, 2)
    assert [line.split()[0] for line in log.splitlines()] == ["INFO", "INFO"]
    assert "sesame" not in log


def test_a_fault_outside_generation_has_the_apis_shape_and_a_client_that_leaves_is_none(
    guarded, capsys, monkeypatch
):
    gateway, path = guarded(), "/v1/messages/count_tokens"
    with socket.create_connection(("127.0.0.1", gateway.port)) as connection:
        connection.sendall(raw_request(b"{}").replace(CHAT.encode(), path.encode())[:-1])
        wait_until(lambda: metric(gateway.url, "callgate_requests_in_flight") == 1)
    wait_until(lambda: metric(gateway.url, "callgate_requests_in_flight") == 0)
    assert "ERROR" not in capsys.readouterr().err

    monkeypatch.setattr(PromptBuilder, "count_tokens", None)
    reply = gateway.client.post(path, json=HI)
    assert (reply.status_code, reply.json()["error"]["type"]) == (500, "api_error")


def test_the_log_can_be_cut_short_and_leave_paths_out(guarded, caplog):
    gateway = guarded(log_content=True, logged_length=5, unlogged_paths=("/v1/models",))
    gateway.client.get("/v1/models")
    gateway.post()
    wait_until(lambda: "completions" in caplog.text)
    assert ("Body: '{\"mes'\n" in caplog.text, "/v1/models'" in caplog.text) == (True, False)
