"""Drafts on the newest vLLM's GPU runner. Steps are counted, and nothing is timed."""

import json

import pytest

from gateway.engines.vllm import plugin
from tests.e2e.adapter import write_adapter
from tests.newest.running import FLAGS, ROOT, on_newest, result_of, traffic
from tests.newest.tiny import write_model
from tests.processes import VLLM_SERVING, vllm_command
from tests.serving import free_port

pytestmark = pytest.mark.e2e

EXACT = [*FLAGS.split(), "--dtype", "float32"]


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    return str(write_model("dense", tmp_path_factory.mktemp("dense")))


def assert_only_calls_are_drafted_and_overlap_is_kept(run):
    assert len(run.steps["again.call"]) <= len(run.outputs["again.call"]) / 3
    chat = run.steps["mixed.chat"]
    assert {step["slots"] for step in chat} == {0}
    assert sum(step["ahead"] for step in chat) > len(chat) / 2
    assert any(step["ours"] and step["ahead"] for step in run.steps["mixed.call"])


def test_mixed_traffic_with_an_adapter(dense, tmp_path):
    adapter = write_adapter(dense, tmp_path)
    run = traffic([dense, *EXACT, "--lora-modules", f"noise={adapter}"], tmp_path)
    assert run.description == "vllm 0.36.0, drafting calls"
    run.assert_drafts_change_nothing()
    assert_only_calls_are_drafted_and_overlap_is_kept(run)
    assert run.steps["mixed.call"][-1]["preemptions"] == 1


def test_beside_a_draft_model(dense, tmp_path):
    model = str(write_model("dense", tmp_path / "draft", seed=1))
    head = json.dumps({"method": "draft_model", "model": model, "num_speculative_tokens": 3})
    run = traffic([dense, *EXACT, "--speculative-config", head], tmp_path)
    assert run.description == "vllm 0.36.0, drafting calls"
    run.assert_drafts_change_nothing()
    assert len(run.steps["again.call"]) <= len(run.steps["undrafted.call"]) * 2 / 3
    assert any(step["ours"] and step["ahead"] for step in run.steps["again.call"])
    assert {(step["slots"], step["ours"]) for step in run.steps["mixed.chat"]} == {
        (0, False),
        (3, False),
    }


def test_through_an_upstream_with_the_documented_flags(dense, tmp_path):
    manual = (ROOT / "docs/performance.md").read_text()
    speculation = manual.split("--speculative-config '")[1].split("'")[0]
    assert json.loads(speculation)["method"] == plugin.METHOD
    assert "--scheduler-cls gateway.engines.vllm.internals.overlapped.Scheduler" in manual
    assert "--worker-extension-cls gateway.engines.vllm.internals.runner.Worker" in manual
    spies = "--scheduler-cls {0}.Scheduler --worker-extension-cls {0}.Worker"
    flags = " ".join([*EXACT, spies.format("tests.newest.spies")])
    command = [
        *vllm_command(dense, port := free_port(), flags),
        "--speculative-config",
        speculation,
    ]
    with on_newest(command, folder := tmp_path / "upstream") as upstream:
        upstream.wait_for(VLLM_SERVING)
        flags = [dense, "--upstream", f"http://127.0.0.1:{port}", "--upstream-drafts"]
        run = traffic(flags, tmp_path, spy_folder=folder)
    run.assert_drafts_change_nothing()
    assert_only_calls_are_drafted_and_overlap_is_kept(run)


def test_on_an_h100_our_engine_has_the_fast_paths_of_vllm_serve(dense, tmp_path):
    moe, mla, hybrid = (str(write_model(k, tmp_path / k)) for k in ("moe", "mla", "hybrid"))
    # The flags of each case, and the longest draft that it gets.
    cases = {
        "dense": ([dense], 32),
        "moe": ([moe], 32),
        "mla": ([mla], 32),
        "hybrid": ([hybrid], 0),
        "tensor parallel": ([dense, "-tp", "2"], 32),
        "data parallel": ([dense, "-dp", "2"], 32),
        "data parallel moe": ([moe, "-dp", "2"], 0),
        "lora": ([dense, "--enable-lora"], 7),
    }
    flags = json.dumps({name: flags for name, (flags, _) in cases.items()})
    results = result_of("h100", [flags], tmp_path, interpreted=False)
    for name, (_, longest) in cases.items():
        theirs, ours = results[name]["theirs"], results[name]["ours"]
        assert [theirs[key] for key in ("device", "async")] == ["cuda", True], name
        assert "FULL" in theirs["graph mode"], name
        assert (ours, results[name]["longest"]) == (theirs, longest), results[name]["description"]
