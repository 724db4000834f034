"""Data and helpers that several test modules share."""

import json
import time
from dataclasses import replace

import httpx
import xgrammar
from prometheus_client.parser import text_string_to_metric_families

from gateway.engines.protocol import TokenizerSource
from gateway.model.dialect import Dialect
from gateway.model.loading import load_front_end
from gateway.planning.contract import build_contract
from gateway.planning.schema_checks import check_schemas
from gateway.policy import Policy, plan_turn
from gateway.settings import Settings
from parsers.formats import HERMES

GRANITE = "ibm-granite/granite-4.0-350m"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOL_VLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
INVOCATIONS = "vllm:tool_call_parser_invocations_total"
# For plain HTTP. Each new client would otherwise take 20 ms to load certificates.
NO_TLS = {"verify": False}

WEATHER_SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "unit": {"type": "string", "enum": ["c", "f"]}},
    "required": ["city", "unit"],
    "additionalProperties": False,
}
OSLO = {"city": "Oslo", "unit": "c"}


def tool(name, parameters, **more):
    return {"type": "function", "function": {"name": name, "parameters": parameters, **more}}


def weather_tool(**more):
    return tool("get_weather", WEATHER_SCHEMA, description="Get the weather in a city.", **more)


def named(name):
    return {"type": "function", "function": {"name": name}}


def user(text):
    return {"role": "user", "content": text}


def hermes(name, arguments):
    """A call as Granite's and Qwen's chat templates spell it, independent of our writer."""
    spelled = json.dumps(arguments, ensure_ascii=False)
    return f'<tool_call>\n{{"name": "{name}", "arguments": {spelled}}}\n</tool_call>'


_NO_TOKENS = xgrammar.TokenizerInfo([b"a", b"</s>"], stop_token_ids=[1])
_COMPILER = xgrammar.GrammarCompiler(_NO_TOKENS, max_threads=1)


def accepts(tag, text):
    matcher = xgrammar.GrammarMatcher(_COMPILER.compile_structural_tag(tag))
    return matcher.accept_string(text) and matcher.accept_token(1)


def contract_for(request, policy=None, dialect=None, prompt_ending=""):
    dialect = dialect or Dialect(HERMES)
    plan = plan_turn(request, policy or Policy(), dialect.format)
    return build_contract(request, plan, check_schemas(request, plan), dialect, prompt_ending)


def front_end(model, **settings):
    return load_front_end(Settings(("m",), Policy(), **settings), TokenizerSource(str(model)))


def metric(url, name, **labels):
    """The sum of a server's samples that have this name and these labels."""
    families = text_string_to_metric_families(httpx.get(f"{url}/metrics", **NO_TLS).text)
    samples = [s for family in families for s in family.samples if s.name == name]
    assert samples, f"{name} is not exported"
    return sum(s.value for s in samples if labels.items() <= s.labels.items())


def complete(client, *, stream, **request):
    """The first choice as (content, [(name, arguments)], finish_reason), however it was sent."""
    if not stream:
        choice = client.chat.completions.create(**request).choices[0]
        calls = [(c.function.name, c.function.arguments) for c in choice.message.tool_calls or []]
        return choice.message.content or "", calls, choice.finish_reason
    content, calls, finish = "", [], None
    for chunk in client.chat.completions.create(stream=True, **request):
        choice = chunk.choices[0]
        content += choice.delta.content or ""
        for call in choice.delta.tool_calls or []:
            if call.id:
                calls.append((call.function.name, ""))
            name, arguments = calls[call.index]
            calls[call.index] = (name, arguments + call.function.arguments)
        finish = choice.finish_reason
    return content, calls, finish


def parsed(calls):
    return [(name, json.loads(arguments)) for name, arguments in calls]


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


def replanned(pipeline, **parts):
    return replace(pipeline, planner=replace(pipeline.planner, **parts))
