"""`callgate bench` on cases written for these tests, in BFCL's layout."""

import asyncio
import json
import sys
from xml.etree import ElementTree

import pytest

from gateway.bench.accuracy import is_right
from gateway.bench.cases import Case, Expected, load_cases, sample
from gateway.bench.client import Call, Reply, Server
from gateway.bench.conversations import in_order, read_conversations
from gateway.bench.report import build_report
from gateway.bench.runner import Run, run
from gateway.bench.scoring import score
from gateway.bench.workload import Workload, request_body
from gateway.cli import main
from gateway.errors import StartupError
from parsers import events
from parsers.formats import FORMATS
from parsers.writer import write_calls
from tests.support import hermes, user

BREW = {
    "name": "tea.brew",
    "description": "Brew tea.",
    "parameters": {
        "type": "dict",
        "properties": {
            "kind": {"type": "string"},
            "litres": {"type": "float"},
            "cups": {"type": "integer"},
            "extras": {"type": "tuple", "items": {"type": "string"}},
            "pot": {"type": "dict", "properties": {"type": {"type": "any"}}},
        },
        "required": ["kind"],
    },
}
CHOICES = {
    "kind": ["Earl Grey"],
    "litres": [1.0],
    "cups": ["", 1],
    "extras": ["", ["milk", "sugar"]],
    "pot": ["", {"type": ["clay"]}],
}
RIGHT = {"kind": "Earl Grey", "litres": 1.0}
CATEGORIES = ["simple_python", "irrelevance"]


def write_lines(path, records):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(map(json.dumps, records)))


@pytest.fixture
def data(tmp_path):
    def question(id):
        return {"id": id, "question": [[user(f"This is {id}.")]], "function": [BREW]}

    ids = [f"tea_{number}" for number in range(3)]
    answers = [{"id": id, "ground_truth": [{"tea.brew": CHOICES}]} for id in ids]
    write_lines(tmp_path / "BFCL_v4_simple_python.json", map(question, ids))
    write_lines(tmp_path / "possible_answer/BFCL_v4_simple_python.json", answers)
    write_lines(tmp_path / "BFCL_v4_irrelevance.json", [question("rain")])
    return tmp_path


@pytest.fixture
def cases(data):
    return load_cases(data, CATEGORIES)


@pytest.fixture
def bench(data, monkeypatch):
    def command(*arguments):
        own = ["--data", data, "--categories", ",".join(CATEGORIES), "--json", data / "out.json"]
        monkeypatch.setattr(sys, "argv", ["callgate", "bench", *map(str, [*own, *arguments])])
        monkeypatch.setattr("logging.config.dictConfig", lambda config: None)
        main()
        return json.loads((data / "out.json").read_text())

    return command


@pytest.mark.parametrize(
    ("change", "right"),
    [
        ({"kind": "earl-grey", "litres": 1}, True),
        ({"cups": 1, "extras": ["Milk", "sugar"], "pot": {"type": "Clay"}}, True),
        ({"kind": "Assam"}, False),
        ({"litres": "1.0"}, False),
        ({"cups": 1.0}, False),
        ({"cups": True}, False),
        ({"extras": ["sugar", "milk"]}, False),
        ({"pot": {}}, False),
        ({"lemon": 1}, False),
    ],
)
def test_values_are_judged_by_bfcls_rules(cases, change, right):
    assert is_right(cases[0], [("tea_brew", RIGHT | change)]) is right


def test_calls_may_come_in_any_order_but_none_may_be_missing_or_extra(cases):
    expected = [Expected("tea_brew", {"kind": [kind]}) for kind in "ab"]
    case = Case("two", "parallel", [], cases[0].functions, expected)
    a, b = (("tea_brew", {"kind": kind}) for kind in "ab")
    tries = [b, a], [a], [a, a], [a, b, b], [a, ("tea_brew", "{")]
    assert [is_right(case, calls) for calls in tries] == [True, False, False, False, False]


def test_skipping_keeps_samples_apart_whatever_the_order_of_categories(cases):
    first, rest = sample(cases, 1, seed=3), sample(cases[::-1], 9, seed=3, skip=1)
    assert first + rest == sample(cases, None, seed=3) != sample(cases, None, seed=4)


def test_bodies(cases):
    named = request_body(cases[0], Workload(tool_choice="named", strict=True))
    function = named["tools"][0]["function"]
    assert named["tool_choice"]["function"]["name"] == function["name"] == "tea_brew"
    assert function["strict"]
    assert function["parameters"]["properties"]["pot"] == {
        "type": "object",
        "properties": {"type": {"type": "string"}},
    }
    assert request_body(cases[0], Workload(tool_choice="chat")) == {
        "messages": cases[0].messages,
        "temperature": 0,
        "max_tokens": 256,
    }


@pytest.mark.parametrize("name", FORMATS)
def test_every_formats_calls_count_as_leaked_in_content(cases, name):
    text = write_calls(FORMATS[name].spellings[0], [events.Call("tea_brew", '{"kind": "x"}')])
    assert score(cases[0], Reply(content=text), Workload()).leaked


def test_figures_leave_failures_out_of_speed_but_not_of_accuracy(cases):
    def called(seconds, arguments):
        return Reply(calls=[Call("tea_brew", arguments)], seconds=seconds, completion_tokens=10)

    prose = Reply(content="tea_brew(kind) gives no rain, if 1 < 2.", seconds=8)
    slow = [called(seconds, json.dumps(RIGHT)) for seconds in (2, 4, 6)] + [prose]
    fast = [called(1, json.dumps(RIGHT, indent=1)), called(2, "{"), called(3, "{}")]
    fast.append(Reply(error="HTTP 500"))
    runs = [Run(Server("slow", ""), slow, 20), Run(Server("fast", ""), fast, 6)]
    first, second = build_report(cases, runs, Workload())["servers"]
    assert (first["accuracy"], first["schema_valid"], first["leaked"]) == (1, 1, 0)
    assert (first["seconds"]["p50"], first["requests_per_second"]) == (5, 0.2)
    assert (second["accuracy"], second["schema_valid"], second["errors"]) == (0.25, 1 / 3, 1)
    assert (second["seconds"]["mean"], second["tokens_per_second"]) == (2, 5)
    against = second["against_first"]
    assert (against["identical"], against["speed"]["mean"], against["throughput"]) == (0.25, 2, 2.5)
    required = build_report(cases, runs, Workload(tool_choice="required"))["servers"][1]
    assert required["accuracy_by_category"] == {"irrelevance": None, "simple_python": 1 / 3}


@pytest.mark.parametrize("cache", ["cached", "cold"])
def test_servers_take_turns_in_rotating_order_on_the_same_prompts(serve, cases, cache):
    seen = []
    gateways = {n: serve(lambda job, n=n: seen.append(n) or "No.") for n in "ab"}
    servers = [Server(name, gateway.url) for name, gateway in gateways.items()]
    asyncio.run(run(servers, cases, Workload(cache=cache, concurrency=2)))
    a, b = (gateway.jobs[1:] for gateway in gateways.values())
    assert sorted(job.prompt for job in a) == sorted(job.prompt for job in b)
    if cache == "cached":
        assert "".join(seen[2:]) == "aaaabbbbbbbbaaaa"
        assert [job.sampling.max_tokens for job in a] == [1, 1, 256, 256] * 2
    else:
        assert "".join(seen[2:]) == "aabbbbaa"
        assert len({tuple(job.prompt[:12]) for job in gateways["a"].jobs}) == 5


def test_the_command_compares_two_servers(serve, bench, data, stream, capsys):
    good, idle = serve(hermes("tea_brew", RIGHT)), serve("No\u2028tea.")
    flags = ["--chart", data / "out.svg", *["--stream"] * stream]
    report = bench(f"good={good.url}/v1", f"<idle>={idle.url}", *flags)
    first, second = report["servers"]
    assert (first["accuracy"], second["accuracy"]) == (0.75, 0.25)
    assert (first["first_token_seconds"]["p50"] is not None) == stream
    replies = report["cases"][0]["replies"]
    assert replies["good"]["calls"] == [{"name": "tea_brew", "arguments": json.dumps(RIGHT)}]
    assert replies["<idle>"]["content"] == "No\u2028tea."
    assert "75.0%" in capsys.readouterr().out
    assert {"<idle>", "25.0%"} <= set(ElementTree.parse(data / "out.svg").getroot().itertext())


def test_a_server_that_refuses_stops_the_run_with_its_reason(serve, bench):
    with pytest.raises(SystemExit, match=r"warm-up request .*HTTP 404"):
        bench(serve().url, "--model", "other")


def test_bad_data_is_named(data):
    with pytest.raises(StartupError, match=r"BFCL_v4_parallel\.json cannot be read"):
        load_cases(data, ["parallel"])
    (data / "BFCL_v4_irrelevance.json").write_text("\n[]")
    with pytest.raises(StartupError, match="line 2"):
        load_cases(data, ["irrelevance"])


def test_conversations_are_replayed_turn_by_turn_under_a_new_salt(
    serve, tmp_path, capsys, monkeypatch
):
    def talk(name, turns):
        said = [(user(f"{name}{n}?"), {"role": "assistant", "content": "Yes."}) for n in turns]
        tools = [{"type": "function", "function": {"name": "wait"}}] * (name == "a")
        return {"messages": [message for pair in said for message in pair], "tools": tools}

    write_lines(file := tmp_path / "talks.jsonl", [talk("a", range(3)), talk("b", range(1))])
    conversations = read_conversations(file)
    ids = ["talks:1:1", "talks:2:1", "talks:1:3", "talks:1:5"]
    assert [case.id for case in in_order(conversations, 2)] == ids

    gateway = serve("No.")
    monkeypatch.setattr(sys, "argv", ["", "bench", gateway.url, "--conversations", str(file)])
    for _ in range(2):
        main()
    prompts = [gateway.tokenizer.decode(job.prompt) for job in gateway.jobs[1:5]]
    assert [(p.count("Yes."), "No." in p) for p in prompts] == [(n, False) for n in (0, 1, 2, 0)]
    salts = [job.sampling.cache_salt for job in gateway.jobs]
    assert [salts.count(salt) for salt in dict.fromkeys(salts)] == [1, 4, 1, 4]
    assert "Accuracy" not in capsys.readouterr().out

    file.write_text('\n{"messages": 5}')
    with pytest.raises(StartupError, match="line 2"):
        read_conversations(file)
