import json
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, product
from pathlib import Path

import httpx
import jsonschema_rs
import psutil
import pytest

from tests.asking import EVERY_WAY, via_chat
from tests.processes import ONE_PROCESS, QUICK_DTYPE
from tests.serving import CHAT
from tests.support import (
    INVOCATIONS,
    OSLO,
    SMOL,
    WEATHER_SCHEMA,
    complete,
    metric,
    named,
    parsed,
    user,
    wait_until,
    weather_tool,
)

pytestmark = pytest.mark.e2e

CITIES = ["Seoul", "Paris", "Tokyo", "Cairo", "Lima", "Oslo"]
QUESTION = "Get the weather in {}, with the unit c."
DRAFTED = "vllm:spec_decode_num_draft_tokens_total"
ACCEPTED = "vllm:spec_decode_num_accepted_tokens_total"
REPAIRS = "callgate_repairs_total"
# Requests that their tools forbid, with the model-labelled calls that were meant.
MEANING = list(map(json.loads, Path(__file__).with_name("meaning.jsonl").read_text().splitlines()))
ESSAY = {"model": "m", "messages": [user("Write a very long essay on tides.")]}


def ask_weather(server, city, *, stream=False, strict=False, **fields):
    question = user(QUESTION.format(city))
    request = {"model": "m", "messages": [question], "tools": [weather_tool(strict=strict)]}
    return complete(server.client, stream=stream, **{**request, "temperature": 0, **fields})


def assert_no_close_call(server, question):
    """Rounding differs by CPU and by batch, and moves a log probability by a few tenths."""
    fields = {"temperature": 0, "logprobs": True, "top_logprobs": 2}
    reply = server.client.chat.completions.create(
        model="m", messages=[user(question)], tools=[weather_tool()], **fields
    )
    for token in reply.choices[0].logprobs.content:
        assert token.logprob - token.top_logprobs[1].logprob > 2, (question, token)


def together(function, items):
    with ThreadPoolExecutor(12) as pool:
        return list(pool.map(function, items))


def assert_the_example_finishes(name, server):
    example = Path(__file__).parents[2] / "examples" / name
    environment = {**os.environ, "CALLGATE_URL": f"{server.url}/v1"}
    output = subprocess.check_output([sys.executable, example], env=environment, text=True)
    *calls, answer = output.strip().split("\n", 2)
    assert [call.split("(")[0] for call in calls] == ["get_weather", "get_weather"]
    assert "24" in answer


class EngineContract:
    """What every engine must do with Granite."""

    def test_the_grammar_holds_against_the_models_wish(self, server):
        fields = {"messages": [user("Say hello.")], "tool_choice": "required"}
        _, calls, finish = ask_weather(server, "", strict=True, **fields, parallel_tool_calls=False)
        assert finish == "tool_calls"
        assert [jsonschema_rs.is_valid(WEATHER_SCHEMA, a) for _, a in parsed(calls)] == [True]

    def test_a_forbidden_amount_is_told_to_the_model_and_not_replaced(self, server):
        before = metric(server.url, REPAIRS, cause="invalid_arguments", outcome="text")
        text, calls = via_chat(server.url, MEANING[0], stream=True)
        assert (bool(text), calls) == (True, [])
        assert metric(server.url, REPAIRS, cause="invalid_arguments", outcome="text") == before + 1

    def test_a_cut_call_leaves_no_markup(self, server):
        assert ask_weather(server, "Oslo", max_tokens=15) == ("", [], "length")

    def test_seeds_repeat_and_choices_differ(self, server):
        def texts():
            fields = {"n": 2, "seed": 1, "temperature": 1.5, "max_tokens": 6}
            reply = server.client.chat.completions.create(**ESSAY, **fields)
            return [choice.message.content for choice in reply.choices]

        # Once beforehand, since a cached prefix changes the arithmetic in its last digits.
        texts()
        first = texts()
        assert first == texts()
        assert first[0] != first[1]

    def test_logprobs_are_the_models_own_under_a_bias(self, server):
        fields = {"logprobs": True, "top_logprobs": 3, "temperature": 0, "max_tokens": 3}
        reply = server.client.chat.completions.create(**ESSAY, **fields, logit_bias={"0": 100})
        first = reply.choices[0].logprobs.content[0]
        top = [entry.logprob for entry in first.top_logprobs]
        assert reply.choices[0].message.content == "!!!"
        assert first.logprob < top[2] <= top[1] <= top[0]
        assert 0 < sum(map(math.exp, top)) <= 1

    def test_the_example_finishes_its_tool_loop(self, server):
        assert_the_example_finishes("tool_loop.py", server)


class TestGraniteOnVllm(EngineContract):
    arguments = f"--enforce-eager {QUICK_DTYPE}"

    def test_start_up_says_what_is_in_use(self, server):
        log = server.log.read_text()
        for words in (
            "engine: vllm 0.32.0, drafting",
            "hermes (detected)",
            "level:  repair",
            "curl ",
        ):
            assert words in log

    def test_no_city_is_a_close_call(self, server):
        together(lambda city: assert_no_close_call(server, QUESTION.format(city)), CITIES)

    @pytest.mark.parametrize("choice", ["auto", "required", named("get_weather")], ids=str)
    def test_every_city_gets_the_right_call_and_is_counted(self, server, choice):
        before = metric(server.url, INVOCATIONS, outcome="tool_call")
        cases = [(c, *way) for c, way in zip(CITIES * 2, cycle(product([False, True], repeat=2)))]
        replies = together(
            lambda c: ask_weather(server, c[0], stream=c[1], strict=c[2], tool_choice=choice), cases
        )
        assert [(content, parsed(calls), finish) for content, calls, finish in replies] == [
            ("", [("get_weather", {"city": city, "unit": "c"})], "tool_calls") for city, *_ in cases
        ]
        assert metric(server.url, INVOCATIONS, outcome="tool_call") - before == len(cases)

    def test_drafts_change_nothing_under_any_sampling_alone_or_together(self, server):
        # The drafter may guess France.
        question = "My name is Anna. Get the weather in the capital of France, with the unit c."
        assert_no_close_call(server, question)
        samplings = [
            # A bias, even of nothing, keeps a request undrafted.
            {"logit_bias": {"0": 0}},
            {"logprobs": True},
            {"temperature": 2, "extra_body": {"top_k": 1}},
            {"temperature": 2, "top_p": 0.001},
            {"temperature": 2, "extra_body": {"min_p": 1}},
            {"temperature": 0.01, "seed": 1},
            {"presence_penalty": 0.01, "extra_body": {"repetition_penalty": 1.001}},
        ]

        def ask(sampling):
            return parsed(ask_weather(server, "", messages=[user(question)], **sampling)[1])

        before = [metric(server.url, name) for name in (DRAFTED, ACCEPTED)]
        undrafted, *others = together(ask, samplings)
        others += map(ask, [samplings[1], samplings[2], samplings[-1]])
        assert undrafted == [("get_weather", {"city": "Paris", "unit": "c"})]
        assert others == [undrafted] * len(others)
        drafted, accepted = (
            metric(server.url, name) - start
            for name, start in zip((DRAFTED, ACCEPTED), before, strict=True)
        )
        assert drafted >= accepted > 50

    def test_no_forbidden_request_gets_a_substitute_on_any_api(self, server):
        jobs = [
            partial(via, server.url, case, stream)
            for case, (via, stream) in zip(MEANING, cycle(EVERY_WAY))
        ]
        replies = together(lambda job: job(), jobs)
        assert [(bool(text), calls) for text, calls in replies] == [(True, [])] * len(MEANING)

    def test_none_gives_text_without_markup_and_is_counted(self, server):
        before = metric(server.url, INVOCATIONS, outcome="no_tool_call")
        replies = together(
            lambda c: ask_weather(server, c[0], stream=c[1], tool_choice="none", max_tokens=60),
            product(CITIES, [False, True]),
        )
        for content, calls, finish in replies:
            assert (calls, finish in ("stop", "length")) == ([], True)
            assert content.strip()
            assert "tool_call" not in content
            assert '"arguments"' not in content
        assert metric(server.url, INVOCATIONS, outcome="no_tool_call") - before == 12

    def test_the_other_two_apis_finish_their_tool_loops(self, server):
        examples = ["responses_loop.py", "messages_loop.py"]
        together(lambda name: assert_the_example_finishes(name, server), examples)
        for api in ("responses", "messages"):
            assert metric(server.url, INVOCATIONS, request_type=api, outcome="tool_call") > 0

    def test_a_repeated_prompt_reports_cached_tokens_only_under_its_key_and_salt(self, server):
        request = {"model": "m", "messages": [user("tide " * 300)], "max_tokens": 1}
        usages = [server.client.chat.completions.create(**request).usage for _ in range(2)]
        first, second = (usage.prompt_tokens_details.cached_tokens for usage in usages)
        assert first == 0 < second <= usages[1].prompt_tokens
        other_key = server.client.with_options(api_key="other").chat.completions.create(**request)
        salted = server.client.chat.completions.create(**request, extra_body={"cache_salt": "s"})
        assert [r.usage.prompt_tokens_details.cached_tokens for r in (other_key, salted)] == [0, 0]

    def test_a_client_that_leaves_frees_the_engine(self, server):
        def generated():
            return metric(server.url, "vllm:generation_tokens_total")

        before = generated()
        endless = {"stream": True, "logit_bias": {"0": 100}}
        with server.client.chat.completions.create(**ESSAY, **endless) as chunks:
            next(chunks)
        assert parsed(ask_weather(server, "Oslo")[1]) == [("get_weather", OSLO)]
        wait_until(lambda: metric(server.url, "vllm:num_requests_running") == 0)
        assert generated() - before < 500

    def test_every_listening_socket_is_on_loopback(self, server):
        processes = [server.process, *server.process.children(recursive=True)]
        sockets = [socket for process in processes for socket in process.net_connections()]
        assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


class TestGraniteOnTransformers(EngineContract):
    arguments = f"--engine transformers {QUICK_DTYPE}"

    def test_a_client_that_leaves_frees_the_only_worker(self, server):
        endless = {"stream": True, "logit_bias": {"0": 100}}
        with server.client.chat.completions.create(**ESSAY, **endless) as chunks:
            next(chunks)
        _, calls, _ = ask_weather(server, "Oslo", stream=True, timeout=45)
        assert parsed(calls) == [("get_weather", OSLO)]


class TestAModelThatKnowsNoTools:
    arguments = (
        f"{SMOL} --tool-call-parser hermes --enforce-eager --no-draft {QUICK_DTYPE} "
        "--tool-strict-level parameter --max-num-batched-tokens 256 --api-server-count 2 "
        "--override-generation-config.max_new_tokens 150"
    )
    environment = ONE_PROCESS

    def test_no_draft_leaves_the_engine_as_it_is(self, server):
        assert "undrafted by callgate (--no-draft)" in server.log.read_text()
        assert "spec_decode" not in httpx.get(f"{server.url}/metrics").text

    def test_each_front_end_serves_and_their_metrics_are_summed(self, server):
        def counts():
            served = metric(server.url, "callgate_requests_total", status="ok")
            return served, metric(server.url, "vllm:generation_tokens_total")

        children = server.process.children()
        front_ends = [child for child in children if "spawn_main" in str(child.cmdline())]
        assert len(front_ends) == 2
        served, tokens = counts()
        # A new connection goes to the one that is not stopped.
        for front_end in front_ends:
            front_end.suspend()
            try:
                httpx.post(server.url + CHAT, json={**ESSAY, "max_tokens": 1}, timeout=120)
            finally:
                front_end.resume()
        wait_until(lambda: counts() == (served + 2, tokens + 2))

    def test_a_seed_repeats_on_a_prompt_that_takes_several_steps(self, server):
        def text(salt):
            fields = {"seed": 1, "max_tokens": 4, "extra_body": {"cache_salt": salt}}
            messages = [user("tide " * 300)]
            reply = server.client.chat.completions.create(model="m", messages=messages, **fields)
            return reply.choices[0].message.content

        assert text("a") == text("b")

    def test_the_operators_token_limit_outranks_the_requests(self, server):
        reply = server.client.chat.completions.create(
            **ESSAY, max_tokens=500, logit_bias={"100": 100}
        )
        assert (reply.usage.completion_tokens, reply.choices[0].finish_reason) == (150, "length")

    def test_required_calls_are_all_valid(self, server):
        fields = {"tool_choice": "required", "temperature": 0.7}
        replies = together(
            lambda seed: ask_weather(server, CITIES[seed % 6], seed=seed, **fields), range(24)
        )
        assert sum(bool(calls) for _, calls, _ in replies) >= 20
        for content, calls, finish in replies:
            assert content == ""
            assert finish == "length" or (finish == "tool_calls" and calls)
            for name, arguments in calls:
                assert name == "get_weather"
                jsonschema_rs.validate(WEATHER_SCHEMA, json.loads(arguments))
