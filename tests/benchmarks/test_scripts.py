"""Each script in benchmarks/, at its smallest size. No figure is judged."""

import json
from pathlib import Path

import pytest

from benchmarks import coding_agents, monitoring, recital
from benchmarks.traces import Player
from gateway.bench.cases import CATEGORIES, Case, Expected
from gateway.prompt.wording import left_out
from tests.benchmarks.forked import run_script
from tests.gateway.conversations import template
from tests.support import OSLO, SMOL, WEATHER_SCHEMA, user

# The arguments of each, and words that it prints only once it has done its work.
SCRIPTS = {
    "apis": (["--rounds", "1"], "A streamed token"),
    "begging": (["--only", "maximum"], "maximum: asked for 9"),
    "commands": (["DATA/commands.jsonl"], "1 accepted of 1"),
    "drafting": (["DATA/talks.jsonl", "--clients", "2"], "modelled GPU, 2 clients"),
    "completions": (["--rounds", "2"], "16 tokens: callgate takes"),
    "failover": (["--seconds", "2"], "/ready with one server left: 200"),
    "front_end": (
        ["--rounds", "1", "--only", "callgate on stock Jinja"],
        "a streamed token of arguments",
    ),
    "fuzz_api": (["--examples", "1", "--phases", "fuzzing"], "Test cases:"),
    "fuzz_readers": (["-runs=300"], "Done 300"),
    "ground_truth": (["--data", "DATA"], "accepted as gemma4"),
    "growth": (["--requests", "10", "--rounds", "1"], "3000 words"),
    "hostile": (["--generate", "0.1", "--seed", "1", "--limit", "120"], "| seed 1 | "),
    "limits": (["--only", "n = 128"], "| n = 128 | 200"),
    "masks": (["DATA/schemas.jsonl", "--formats", "hermes"], "| `hermes` | Pinned | "),
    "meaning": (["--cases", "1"], "resize-cluster: "),
    "new_tools": (["DATA/mcp", "--rounds", "1"], "1 tools: "),
    "prompts": (["DATA", "--conversations", "3"], "1 lose nothing"),
    "quality": (["--data", "DATA", "--cases", "1"], "Identical to the first"),
    "readers": (["hermes", "--rounds", "1"], "| `hermes` | "),
    "soak": (["--streams", "6", "--seconds", "3", "--seconds-a-token", "0.02"], "engine: 0."),
    "templates": (["DATA", "--tokenizer", SMOL], "1 right of 1"),
    "versus_vllm": (
        ["--data", "DATA", "--rows", "named", "cached", "--scale", "0.1"],
        "| cached | 1 | with n-grams",
    ),
}
ON_STAND_INS = {"completions", "begging", "hostile", "meaning", "quality", "versus_vllm"}
SHARED_MODULES = {"conversations", "prompter", "scripted_server", "side_by_side", "traces"}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """One case of each category, in BFCL's layout, a schema, and an MCP server's tools."""
    folder = tmp_path_factory.mktemp("cases")
    (folder / "possible_answer").mkdir()
    function = {"name": "get_weather", "parameters": WEATHER_SCHEMA}
    question = {"question": [[user("Get the weather in Oslo, in c.")]], "function": [function]}
    answer = {"ground_truth": [{"get_weather": {"city": ["Oslo"], "unit": ["c"]}}]}
    for name in CATEGORIES:
        for place, record in ((folder, question), (folder / "possible_answer", answer)):
            (place / f"BFCL_v4_{name}.json").write_text(json.dumps({"id": name, **record}))
    schema = {"id": "a", "schema": WEATHER_SCHEMA, "tests": [{"valid": True, "data": OSLO}]}
    (folder / "schemas.jsonl").write_text(json.dumps(schema))
    (folder / "plain.jinja").write_text(template())
    (folder / "index.jsonl").write_text(json.dumps({"file": "plain.jinja", "format": "hermes"}))
    (folder / "commands.jsonl").write_text(json.dumps({"args": ["a/b", "--root-path", "/c"]}))
    talk = {"messages": [user("Say hello."), {"role": "assistant", "content": "Hello, hello."}]}
    (folder / "talks.jsonl").write_text(f"{json.dumps(talk)}\n" * 2)
    (folder / "mcp").mkdir()
    listing = {"tools": [{"name": "get_weather", "inputSchema": WEATHER_SCHEMA}]}
    (folder / "mcp/weather.json").write_text(json.dumps(listing))
    return folder


def test_no_script_is_left_out():
    scripts = {path.stem for path in Path(recital.__file__).parent.glob("*.py")}
    assert scripts == {*SCRIPTS, *SHARED_MODULES, "coding_agents", "monitoring", "recital"}


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=pytest.mark.e2e if n == "failover" else ()) for n in SCRIPTS]
)
def test_it_runs(name, data, tmp_path):
    arguments, words = SCRIPTS[name]
    arguments = [argument.replace("DATA", str(data)) for argument in arguments]
    status = run_script(name, arguments, log := tmp_path / "log", on_stand_ins=name in ON_STAND_INS)
    output = log.read_text()
    assert words in output, output[-3000:]
    # So short a run may have no request in flight at the kill, which that script counts as failure.
    assert status == 0 or output.endswith("The check failed.\n"), output[-3000:]


def test_monitoring_finds_what_it_would_hand_to_helm_and_prometheus(tmp_path):
    """Those programs are no Python packages, so the test environment lacks them."""
    assert all("$" not in query for _, query in monitoring.dashboard_queries())
    monitoring.prometheus_command(tmp_path, "http://127.0.0.1:1234", 1)
    assert "127.0.0.1:1234" in (tmp_path / "prometheus.yaml").read_text()
    assert (tmp_path / "alerts.yaml").exists()


def test_the_coding_agents_model_plays_its_part(tmp_path):
    """The agents themselves are no Python packages either."""
    prompt, steps = "<tools>", []
    for more in ("", left_out("image"), "Write a <summary>.", coding_agents.SUMMARY):
        prompt += more
        steps.append(coding_agents.Model(tmp_path).turn(prompt)[0])
    assert steps == ["picture", "files", "summary", "finished"]


def test_a_recital_has_only_the_turns_whose_calls_are_valid():
    """The rest of it needs a GPU."""
    functions = {"get_weather": {"name": "get_weather", "parameters": WEATHER_SCHEMA}}
    calls = [Expected("get_weather", {"city": [city], "unit": ["c"]}) for city in (5, "Oslo")]
    cases = [Case("id", "simple", [user("Weather?")], functions, [call]) for call in calls]
    (ask,) = recital.recorded(player := Player(), [cases])
    assert b'"Oslo"' in b"".join(map(player.tokenizer.token_bytes, ask.reply))
