"""What lets a client go on, and an operator see why it could not."""

import argparse
import json
import logging
from itertools import pairwise

import pytest

from gateway.cli import explain, parse
from parsers.markers import shared_length
from tests.gateway.agents.support import PATHS, events_of, prompt_of, send
from tests.gateway.histories import BODIES, Turn
from tests.support import GRANITE, hermes, user, wait_until, weather_tool


def run(command, *arguments):
    command.add_arguments(parser := argparse.ArgumentParser())
    command.run(parser.parse_args(arguments))


def tool_loop(rounds):
    turns = [Turn("system", "RULES"), Turn("user", "TASK")]
    for call in (f"w{number:03}x" for number in range(rounds)):
        turns += [
            Turn("assistant", "", (call,)),
            Turn("tool", f"{call}!" + " ebb" * 9, answers=call),
        ]
    return BODIES["responses"](turns) | {"truncation": "auto", "max_output_tokens": 100}


def test_truncation_keeps_the_task_whole_rounds_and_mostly_the_prefix(serve_on):
    gateway = serve_on(max_model_len=2048)
    for rounds in range(60, 80):
        send(gateway, "/v1/responses", tool_loop(rounds)).raise_for_status()
        prompt = prompt_of(gateway, -1)
        called = [n for n in range(rounds) if f'"w{n:03}x"' in prompt]
        assert called == [n for n in range(rounds) if f"w{n:03}x!" in prompt]
        assert 0 < called[0] < called[-1] == rounds - 1
        assert prompt.index("RULES") < prompt.index("TASK")
        assert gateway.jobs[-1].sampling.max_tokens == 100
    prompts = [job.prompt for job in gateway.jobs]
    assert sum(shared_length(a, b) == len(a) for a, b in pairwise(prompts)) > 15


def test_truncation_does_not_drop_the_newest_message(serve_on):
    body = {"input": [user("Old."), user("ebb " * 600)], "truncation": "auto"}
    error = send(serve_on(max_model_len=512), "/v1/responses", body).json()["error"]
    assert (error["code"], error["param"]) == ("context_length_exceeded", "input")


def test_a_silence_on_messages_gets_pings_after_the_start(serve_on):
    gateway = serve_on("Yes", seconds_per_token=0.3, keep_alive=0.02)
    reply = send(gateway, "/v1/messages", {"messages": [user("Hi")], "stream": True})
    kinds = [event["type"] for event in events_of(reply)]
    assert (kinds[0], kinds.count("message_start"), kinds[-1]) == (
        "message_start",
        1,
        "message_stop",
    )
    assert "ping" in kinds


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"input": "SECRET " * 3000}, "400 context_length_exceeded input"),
        ({"input": "SECRET " * 3000, "stream": True}, "200 context_length_exceeded input"),
        ({"input": "Hi", "metadata": {"SECRET": 1}}, "400 invalid_value metadata"),
        ({"input": "Hi", "tool_choice": "SECRET"}, "400 invalid_request tool_choice"),
        ({"input": "SECRET"}, "200"),
    ],
)
def test_the_log_names_a_refusals_code_and_field(serve, caplog, body, words):
    caplog.set_level(logging.INFO, "gateway")
    send(serve(), "/v1/responses", body)
    wait_until(lambda: "'/v1/responses'" in caplog.text)
    line = next(line for line in caplog.messages if "'/v1/responses'" in line)
    status, _, *cause = line.split()[3:]
    assert " ".join([status, *cause]) == words
    assert "SECRET" not in caplog.text
    assert "Hello" not in caplog.text


def test_logged_outputs_replay_with_their_rejected_calls(serve_on, caplog, tmp_path, capsys):
    caplog.set_level(logging.INFO, "gateway")
    wrong, unknown = hermes("get_weather", {"city": "Oslo"}), hermes("moor", {})
    gateway = serve_on(wrong, unknown, "No\nluck.", logs_outputs=True)
    assert gateway.complete(tools=[weather_tool()])[0] == "No\nluck."
    log = tmp_path / "outputs"
    log.write_text("".join(line for line in caplog.text.splitlines(True) if "Output: " in line))
    run(parse, str(log))
    replayed = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [(r["content"], r["tool_calls"]) for r in replayed] == [
        (None, [{"name": "get_weather", "arguments": {"city": "Oslo"}}]),
        (None, [{"name": "moor", "arguments": {}}]),
        ("No\nluck.", []),
    ]


@pytest.mark.parametrize("api", BODIES)
@pytest.mark.usefixtures("tokenizer_kept")
def test_explain_shows_the_prompt_that_the_server_builds(serve, api, tmp_path, capsys):
    turns = [Turn("user", "Go."), Turn("assistant", "", ("w001x",))]
    body = BODIES[api]([*turns, Turn("tool", "09:00", answers="w001x", odd=("picture", ""))])
    send(gateway := serve(), PATHS[api], body)
    (file := tmp_path / "body.json").write_text(json.dumps(body))
    run(explain, str(file), "--model", GRANITE)
    printed = capsys.readouterr().out
    assert prompt_of(gateway) in printed
    assert f"api: {api}\n" in printed


def test_the_flag_sets_the_templates_variables(tmp_path, capsys):
    (file := tmp_path / "body.json").write_text(json.dumps({"messages": [user("Hi")]}))
    flags = ["--default-chat-template-kwargs", '{"documents": ["TIDE TABLE"]}']
    run(explain, str(file), "--model", GRANITE, *flags)
    assert "TIDE TABLE" in capsys.readouterr().out
