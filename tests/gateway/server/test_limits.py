import json
import socket

import pytest

from gateway.api.common.read_body import MAX_BODY_BYTES
from gateway.errors import RequestError
from gateway.prompt.client_json import MAX_VALUES
from tests.serving import CHAT, CHAT_HEAD, HI, endless, last_event, raw_request
from tests.support import metric, wait_until

JSON = {"content-type": "application/json"}


def answer_to(gateway, data):
    with socket.create_connection(("127.0.0.1", gateway.port), timeout=20) as connection:
        connection.sendall(data)
        return b"".join(iter(lambda: connection.recv(4096), b"")).decode()


def in_flight(gateway):
    return metric(gateway.url, "callgate_requests_in_flight")


def test_requests_beyond_the_limit_get_a_429_until_one_leaves(guarded):
    gateway = guarded(endless, pause=0.02, limits={"requests_in_flight": 2})
    with gateway.stream(), gateway.stream():
        refusal = gateway.post()
        assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")
        assert gateway.client.get("/health").status_code == 200
        assert (in_flight(gateway), gateway.engine.running) == (2, 2)
    wait_until(lambda: in_flight(gateway) == 0)
    assert gateway.post(max_tokens=1).status_code == 200
    assert metric(gateway.url, "callgate_refusals_total", reason="overloaded") == 1


def test_each_choice_counts_as_a_request(guarded):
    gateway = guarded(endless, pause=0.02, limits={"requests_in_flight": 4})
    with gateway.stream(n=3):
        statuses = [gateway.post(n=n, max_tokens=1).status_code for n in (5, 2, 1)]
    assert statuses == [400, 429, 200]


def test_bodies_in_flight_share_one_budget(guarded):
    gateway = guarded(endless, pause=0.02, limits={"body_bytes_in_flight": 2**20})
    padding = "x" * 600_000
    with gateway.stream(user=padding):
        for path in (CHAT, "/v1/messages/count_tokens"):
            refusal = gateway.client.post(path, json={**HI, "user": padding})
            assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")
        assert gateway.post(max_tokens=1).status_code == 200
    wait_until(lambda: in_flight(gateway) == 0)
    assert gateway.post(user=padding, max_tokens=1).status_code == 200


def test_a_large_body_is_refused_unread_or_as_it_arrives(guarded):
    gateway = guarded()
    declared = CHAT_HEAD + b"connection: close\r\ncontent-length: %d\r\n\r\n" % (MAX_BODY_BYTES + 1)
    assert answer_to(gateway, declared).startswith("HTTP/1.1 413")
    whole = json.dumps(HI).encode().ljust(MAX_BODY_BYTES)
    for chunks, status in [([whole], 200), ([whole, b" "], 413)]:
        assert gateway.client.post(CHAT, content=iter(chunks), headers=JSON).status_code == status


@pytest.mark.parametrize(
    ("filler", "status"),
    [
        ([[]] * MAX_VALUES, 413),
        ([""] * 3 * MAX_VALUES, 413),
        (["\\", *[0] * MAX_VALUES], 413),
        ([0] * (MAX_VALUES - 10), 200),
        ('\\",[{' * 5 * MAX_VALUES, 200),
    ],
    ids=["lists", "strings", "after-a-backslash", "just-under", "inside-a-string"],
)
def test_values_are_counted_before_they_are_parsed(guarded, filler, status):
    assert guarded().post(filler=filler).status_code == status


def test_nesting_is_served_up_to_the_limit_and_refused_beyond(guarded):
    gateway = guarded()
    replies = []
    for depth in (200, 202):
        replies.append(gateway.post(filler=json.loads("[" * (depth - 1) + "]" * (depth - 1))))
    assert [reply.status_code for reply in replies] == [200, 400]
    assert "recursion limit" in replies[1].text


def test_endless_headers_are_refused(guarded):
    assert "larger than 64 KiB" in answer_to(guarded(), CHAT_HEAD + b"x: " + b"y" * 2**16)


def test_a_request_that_never_arrives_is_dropped(guarded):
    gateway = guarded(limits={"client_seconds": 0.3})
    assert answer_to(gateway, b"") == ""
    for beginning in (CHAT_HEAD, CHAT_HEAD + b"content-length: 9\r\n\r\n{"):
        assert "did not arrive whole" in answer_to(gateway, beginning)
    wait_until(lambda: in_flight(gateway) == 0)


def test_a_reader_that_stops_holds_the_engine_back_and_is_then_dropped(guarded, granite):
    produced = []
    widest = granite.encode(" " * 128)[0]

    def script(job):
        while True:
            produced.append(None)
            yield widest

    gateway = guarded(script, limits={"client_seconds": 0.5})
    body = json.dumps({**HI, "stream": True, "n": 64, "logprobs": True}).encode()
    with socket.create_connection(("127.0.0.1", gateway.port)) as connection:
        connection.sendall(raw_request(body))
        wait_until(lambda: metric(gateway.url, "callgate_requests_total", status="disconnected"))
    assert gateway.engine.running == 0
    assert len(produced) < 64 * 2000 / 4


def test_a_long_silence_gets_keep_alives_that_change_nothing(guarded):
    gateway = guarded(pause=0.4, limits={"keep_alive_seconds": 0.03, "client_seconds": 0.5})
    text = gateway.post(stream=True).text
    before, *_, between, _, _ = text.split("data: ")
    assert before.startswith(": keep-alive\n\n")
    assert between.endswith("\n\n: keep-alive\n\n")
    assert last_event(text) == "[DONE]"
    assert gateway.post().json()["choices"][0]["finish_reason"] == "stop"


@pytest.mark.parametrize(("interval", "status"), [(0.03, 200), (0, 503), (15, 503)])
def test_an_error_after_a_keep_alive_is_an_event(guarded, interval, status):
    def script(job):
        yield from ()
        raise RequestError("Overloaded.", status=503)

    reply = guarded(script, pause=0.4, limits={"keep_alive_seconds": interval}).post(stream=True)
    assert (reply.status_code, last_event(reply.text)["error"]["message"]) == (
        status,
        "Overloaded.",
    )
