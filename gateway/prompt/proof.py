"""At start-up: proof that each kind of text gets through the template, as it is adapted."""

import sys

from gateway.errors import RequestError, StartupError
from gateway.prompt.builder import PromptBuilder
from gateway.request import Message, PastCall, Request, Tool

_SAMPLES = {
    "a system message": "sample_rule",
    "a user message": "sample_question",
    "an earlier answer": "sample_answer",
    "a later user message": "sample_request",
    "a tool's description": "sample_description",
    "a parameter's name": "sample_parameter",
    "a call's arguments": "sample_value",
    "a tool's result": "sample_result",
}


def prove_nothing_is_lost(prompts: PromptBuilder, takes_tools: bool) -> None:
    rule, question, answer, later, description, parameter, value, result = _SAMPLES.values()
    said = [Message("system", rule), Message("user", question), Message("assistant", answer)]
    said.append(Message("user", later))
    properties = {name: {"type": "string", "description": "A text."} for name in ("a", parameter)}
    tool = Tool("f", description, {"type": "object", "properties": properties, "required": ["a"]})
    call = Message("assistant", "", calls=(PastCall("sample000", "f", f'{{"a": "{value}"}}'),))
    called = (*said, call, Message("tool", result, call_id="sample000"))
    _prove(prompts, Request("chat_completions", tuple(said)), list(_SAMPLES)[:4])
    if takes_tools:
        _prove(prompts, Request("chat_completions", called, (tool,)), list(_SAMPLES))


def _prove(prompts: PromptBuilder, request: Request, kinds: list[str]) -> None:
    advice = "Check --default-chat-template-kwargs, or pass another with --chat-template."
    try:
        text = prompts.text(request, request.tools, sys.maxsize)
    except RequestError as error:
        raise StartupError(f"The chat template fails on a sample. {advice} {error}") from error
    if lost := [kind for kind in kinds if _SAMPLES[kind] not in text]:
        raise StartupError(f"The chat template loses {', '.join(lost)}. {advice}")
