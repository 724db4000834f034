"""A Chat Completions body as a `Request`."""

from itertools import starmap
from typing import Any

from gateway.api.chat.body import ChatBody, ChatMessage
from gateway.api.common.content import altered_in, message_of
from gateway.api.common.fields import distinct
from gateway.api.common.unsupported import refuse_unsupported, unsupported
from gateway.errors import RequestError
from gateway.prompt import wording
from gateway.request import Message, PastCall, Request, Role, StandIn, Tool, ToolChoice

_ROLES: dict[str, Role] = {
    "system": "system",
    # Few templates know this role, and some drop a role that they do not know.
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


def to_request(body: ChatBody, model: str = "") -> Request:
    refuse_unsupported(body.model_extra or {})
    if body.top_logprobs and not body.logprobs:
        raise RequestError("top_logprobs needs logprobs to be true.", param="top_logprobs")
    _check_last_message(body)
    messages = tuple(starmap(_message, enumerate(body.messages)))
    tools, displaced = distinct(_tools(body))
    reasoning, thinking = body.reasoning, body.thinking
    thinks = thinking.type != "disabled" if thinking else reasoning.enabled
    budget = thinking.budget_tokens if thinking else reasoning.max_tokens
    answer = body.response_format.to_format() if body.response_format else None
    return Request(
        api="chat_completions",
        messages=messages,
        tools=tools,
        tool_choice=_tool_choice(body),
        # The reply to `functions` has room for one call.
        parallel_calls=body.parallel_tool_calls and not body.functions,
        answer_format=body.answer_format(answer),
        model=model,
        stream=body.stream,
        choices=body.n,
        stop=tuple(filter(None, body.stop)),
        sampling=body.sampling(
            body.max_completion_tokens or body.max_tokens,
            body.top_logprobs if body.logprobs else None,
        ),
        template_kwargs=body.template_kwargs(body.reasoning_effort or reasoning.effort, thinks),
        reasoning_budget=body.reasoning_budget(budget),
        continues=body.continue_final_message,
        keeps_special_tokens=not body.skip_special_tokens,
        ignored=body.ignored(altered_in(messages), displaced),
    )


def _check_last_message(body: ChatBody) -> None:
    """What is served in a history is most likely a slip in the newest message."""
    last, field = body.messages[-1], f"messages[{len(body.messages) - 1}]"
    if last["role"] not in _ROLES:
        message = f"{field}.role must be one of {', '.join(_ROLES)}."
        raise RequestError(message, param=f"{field}.role")
    if last["role"] != "assistant" and "content" not in last:
        raise RequestError(f"{field}.content is required.", param=f"{field}.content")
    if body.continue_final_message and (last["role"] != "assistant" or last.get("tool_calls")):
        message = "continue_final_message needs a last message of the assistant's, without calls."
        raise RequestError(message, param="continue_final_message")
    if not (body.add_generation_prompt or body.continue_final_message):
        raise unsupported("add_generation_prompt")


def _message(index: int, sent: ChatMessage) -> Message:
    role, content = _ROLES.get(sent["role"], "user"), sent.get("content")
    if isinstance(content, str) or content is None:
        message = Message(role, content or "", sent.get("name"))
    else:
        message = message_of(role, content, f"messages[{index}].content")
        message.name = sent.get("name")
    if role == "assistant":
        message.content = message.content or sent.get("refusal") or ""
        reasoning = sent.get("reasoning") or sent.get("reasoning_content")
        message.reasoning = reasoning or message.reasoning
        message.calls = _calls(index, sent)
        if sent.get("audio"):
            message.content = message.content or wording.left_out("audio")
            message.stand_ins += (StandIn("audio", f"messages[{index}].audio"),)
    elif sent.get("tool_calls") or sent.get("function_call"):
        field = f"messages[{index}].tool_calls"
        raise RequestError("Only the assistant makes tool calls.", param=field)
    elif role == "tool":
        is_older = sent["role"] == "function"
        message.call_id = (message.name if is_older else sent.get("tool_call_id")) or ""
    elif sent["role"] not in _ROLES:
        # vLLM hands any role to the template.
        message.content = f"{sent['role']}: {message.content}"
        message.stand_ins += (StandIn("role", f"messages[{index}].role"),)
    return message


def _calls(index: int, message: ChatMessage) -> tuple[PastCall, ...]:
    calls: list[PastCall] = []
    for call in message.get("tool_calls") or ():
        id = call.get("id") or ""
        if custom := call.get("custom"):
            calls.append(PastCall(id, custom.name, custom.input, custom=True))
        elif called := call.get("function"):
            calls.append(PastCall(id, called["name"], called.get("arguments") or ""))
        else:
            field = f"messages[{index}].tool_calls[{len(calls)}]"
            problem = f"{field} needs a function or a custom tool."
            raise RequestError(problem, param=f"{field}.function")
    if called := message.get("function_call"):
        # Such a call has no id: its result names the function.
        calls.append(PastCall(called["name"], called["name"], called.get("arguments") or ""))
    return tuple(calls)


def _tools(body: ChatBody) -> list[Tool]:
    if body.functions and body.tools:
        raise RequestError("Send tools or functions, not both.", param="functions")
    return [tool.to_tool() for tool in body.functions or body.tools]


def _tool_choice(body: ChatBody) -> ToolChoice:
    if body.function_call is not None:
        if "tool_choice" in body.model_fields_set:
            message = "Send tool_choice or function_call, not both."
            raise RequestError(message, param="function_call")
        return _function_choice(body.function_call)
    match body.tool_choice:
        case "auto" | "required" | "none" as mode:
            return ToolChoice(mode)
        case {
            "type": "allowed_tools",
            "allowed_tools": {"mode": "auto" | "required" as mode, "tools": list(allowed)},
        }:
            return ToolChoice(mode, tuple(map(_tool_name, allowed)))
    return ToolChoice("named", (_tool_name(body.tool_choice),))


def _tool_name(reference: object) -> str:
    match reference:
        case {"function": {"name": str(name)}} | {"custom": {"name": str(name)}}:
            return name
    raise RequestError(
        'tool_choice must be "auto", "required", "none", a tool as {"type": "function", '
        '"function": {"name": ...}} or {"type": "custom", "custom": {"name": ...}}, or {"type": '
        '"allowed_tools", "allowed_tools": {"mode": "auto" or "required", "tools": [tools]}}.',
        param="tool_choice",
    )


def _function_choice(choice: Any) -> ToolChoice:
    match choice:
        case "auto" | "none":
            return ToolChoice(choice)
        case {"name": str(name)}:
            return ToolChoice("named", (name,))
    message = 'function_call must be "auto", "none" or {"name": ...}.'
    raise RequestError(message, param="function_call")
