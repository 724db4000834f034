"""Requests on which agents have got stuck. Each case's `expect` says in words what is checked."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from parsers.markers import shared_length
from tests.gateway.agents.support import events_of, ignored, prompt_of, send
from tests.support import accepts, hermes

LINES = Path(__file__).with_name("cases.jsonl").read_text().splitlines()
CASES = {case["id"]: case for case in map(json.loads, LINES)}
CHECKS = {}
NOTE = "[image left out: you cannot read it]"
# For those that were found on a real model: the call that it means.
MEANT = {
    "withdrawn-read-becomes-delete": hermes("read_file", {"path": "b.txt"}),
    "disallowed-read-becomes-delete": hermes("read_file", {"path": "b.txt"}),
    "nullable-required-enum": hermes("set_berth", {"boat": 7, "berth": None}),
}


@dataclass
class Seen:
    case: dict
    gateway: object
    reply: object
    output: str

    @property
    def prompt(self):
        return prompt_of(self.gateway, 1 if "earlier_body" in self.case else 0)

    @property
    def choice(self):
        return self.reply.json()["choices"][0]

    @property
    def calls(self):
        functions = [call["function"] for call in self.choice["message"].get("tool_calls", ())]
        return [(function["name"], json.loads(function["arguments"])) for function in functions]

    @property
    def is_admitted(self):
        return accepts(self.gateway.jobs[0].tag, self.output)

    def shares_prompt_up_to(self, text):
        earlier = prompt_of(self.gateway, 0)
        return shared_length(earlier, self.prompt) >= earlier.rindex(text) + len(text)


def checks(*ids):
    return lambda check: CHECKS.update(dict.fromkeys(ids, check))


@pytest.mark.parametrize("id", CASES)
def test_case(id, serve_on, granite):
    case = CASES[id]
    output = case.get("model_output") or MEANT.get(id, "Done.")

    def model(job):
        prompt = granite.decode(job.prompt)
        is_told = "The call was not run" in prompt and id != "invalid-call-untraceable"
        return "Done." if is_told or prompt.endswith("</think>\n\n") else output

    gateway = serve_on(model, **case.get("server", {}))
    if "earlier_body" in case:
        send(gateway, case["path"], case["earlier_body"]).raise_for_status()
    reply = send(gateway, case["path"], case["body"])
    assert reply.status_code == case["expect_status"], reply.text
    CHECKS[id](Seen(case, gateway, reply, output))


# Words that the prompt holds, and the name in the header, if any.
SHOWN = {
    "effort-high-on-messages": ("Effort: xhigh", ""),
    "chat-reasoning-object": ("Effort: low", ""),
    "no-user-after-trimming": ("Summary: the user wants.*09:00", ""),
    "no-user-on-qwen36": ("Summary: the user wants.*I will look.*09:00", ""),
    "image-in-tool-result-messages": (re.escape(NOTE) + ".*Never mind", "image"),
    "image-result-responses": ("SHOT_TAKEN\n" + re.escape(NOTE), "input_image"),
    "image-after-result-chat": ("The tool's picture:\n" + re.escape(NOTE), "image_url"),
    "tool-reference-in-result": ("The tool ferry_times can be called", "tool_reference"),
    "tool-reference-result": ("The tool tide can be called", "tool_reference"),
    "prefill-on-messages": (r'assistant<\|end_of_role\|>\{"answer":\Z', ""),
    "continue-final": (r"assistant<\|end_of_role\|>Good\Z", ""),
    "half-emoji-in-result": (r"engine ok �\[cut\]", "half_character"),
    "orphan-result": ("RESULT12.*Go on", "result_without_call"),
    "thinking-part-chat": (r">Hi\..*Again", ""),
    "thinking-budget": ("Hello", ""),
    "thinking-disabled-chat": ("Hello", ""),
    "reasoning-object-chat": ("Hello", ""),
    "parts-only-template": ("user: What is the capital of France", ""),
    "billing-header-prefix": (r"system<\|end_of_role\|>Rule 0", ""),
    "gemma4-sees-ref-fields": ("(?=.*plate:)(?=.*length_cm:)", ""),
    "gptoss-sees-ref-fields": ("(?=.*plate:)(?=.*length_cm:)", ""),
    "gemma4-sees-optional-enum": ("soonest.*cheapest", ""),
}


@checks(*SHOWN)
def _(seen):
    words, name = SHOWN[seen.case["id"]]
    assert re.search(words, seen.prompt, re.DOTALL)
    assert ignored(seen.reply) == [name]


@checks("withdrawn-read-becomes-delete", "disallowed-read-becomes-delete")
def _(seen):
    assert seen.is_admitted
    assert (seen.calls, seen.choice["message"]["content"]) == ([], "Done.")


@checks("nullable-required-enum")
def _(seen):
    assert seen.is_admitted
    assert seen.calls == [("set_berth", {"boat": 7, "berth": None})]


@checks("sloppy-ref-without-defs", "sloppy-bounds-as-strings")
def _(seen):
    assert seen.calls == [("ferry_times", {"port": "Mallaig"})]


@checks("dsv4-bare-invoke-under-grammar")
def _(seen):
    assert seen.calls == [("ferry_times", {"port": "Uig"})]


@checks("grammar-closer-in-xml-file", "grammar-closer-at-line-end-qwen36")
def _(seen):
    file = seen.output.partition("<parameter=content>\n")[2].rpartition("\n</parameter>")[0]
    assert seen.is_admitted
    assert [arguments["content"] for _, arguments in seen.calls] == [file]


@checks("billing-header-block")
def _(seen):
    assert seen.prompt.startswith(prompt_of(seen.gateway, 0))
    assert "billing" not in seen.prompt


@checks("late-system-on-qwen36", "late-developer-on-qwen36")
def _(seen):
    assert seen.shares_prompt_up_to("09:00" if "system" in seen.case["id"] else "14:30")
    assert re.search("Look it up first.*(5 May|now allowed)", seen.prompt, re.DOTALL)


@checks("budget-tokens-on-messages")
def _(seen):
    message = seen.reply.json()
    assert [block["type"] for block in message["content"]] == ["thinking", "text"]
    assert 1024 <= message["usage"]["output_tokens_details"]["thinking_tokens"] < 1030
    assert (message["content"][1]["text"], message["stop_reason"]) == ("Done.", "end_turn")


@checks("thinking-token-budget-on-chat")
def _(seen):
    assert 32 <= seen.reply.json()["usage"]["completion_tokens_details"]["reasoning_tokens"] < 38
    assert (seen.choice["message"]["content"], seen.choice["finish_reason"]) == ("Done.", "stop")


@checks("eos-in-reasoning-with-tools", "eos-in-reasoning-plain-chat")
def _(seen):
    message = seen.choice["message"]
    assert (message["reasoning"], message["content"]) == (seen.output, "Done.")


@checks("overflow-counts-user-text")
def _(seen):
    assert seen.reply.json()["error"]["message"] == "prompt is too long: 732 tokens > 512 maximum"


@checks("overflow-responses-stream-text")
def _(seen):
    first, *_, last = events_of(seen.reply)
    assert (first["type"], last["type"]) == ("response.created", "response.failed")
    assert last["response"]["error"]["code"] == "context_length_exceeded"


@checks("truncation-auto-old-turns")
def _(seen):
    assert ("Note 0" in seen.prompt, "Note 5" in seen.prompt) == (False, True)
    assert (seen.reply.json()["truncation"], ignored(seen.reply)) == ("auto", [""])


@checks("message-start-usage-text")
def _(seen):
    usage = events_of(seen.reply)[0]["message"]["usage"]
    assert usage["input_tokens"] == len(seen.gateway.jobs[0].prompt)


@checks("keep-alive-responses-held-call", "keep-alive-responses-slow-start")
def _(seen):
    events = events_of(seen.reply)
    kinds = [event["type"] for event in events]
    assert "\n:" not in "\n" + seen.reply.text
    assert kinds.count("response.in_progress") > 1
    assert (kinds.count("response.created"), kinds[-1]) == (1, "response.completed")
    assert [event["sequence_number"] for event in events] == list(range(len(events)))


@checks("invalid-call-untraceable")
def _(seen):
    assert seen.reply.headers["x-should-retry"] == "false"
    assert '["a", "a"]' in seen.reply.json()["error"]["message"]
