"""A Chat Completions body as a `Request`."""

from itertools import starmap
from typing import Any

from gateway.api.chat.body import ChatBody, ChatMessage
from gateway.api.common.fields import distinct, text_of
from gateway.api.common.unsupported import refuse_unsupported, unsupported
from gateway.errors import RequestError
from gateway.request import Message, PastCall, Request, Tool, ToolChoice


def to_request(body: ChatBody, model: str = "") -> Request:
    refuse_unsupported(body.model_extra or {})
    if body.top_logprobs and not body.logprobs:
        raise RequestError("top_logprobs needs logprobs to be true.", param="top_logprobs")
    return Request(
        api="chat_completions",
        messages=tuple(starmap(_message, enumerate(body.messages))),
        tools=_tools(body),
        tool_choice=_tool_choice(body),
        # The reply to `functions` has room for one call.
        parallel_calls=body.parallel_tool_calls and not body.functions,
        answer_format=body.response_format.to_format() if body.response_format else None,
        model=model,
        stream=body.stream,
        choices=body.n,
        stop=tuple(filter(None, body.stop)),
        sampling=body.sampling(
            body.max_completion_tokens or body.max_tokens,
            body.top_logprobs if body.logprobs else None,
        ),
        template_kwargs=body.template_kwargs(body.reasoning_effort),
    )


def _message(index: int, message: ChatMessage) -> Message:
    role, content, name = message["role"], message.get("content"), message.get("name")
    if message.get("audio"):
        raise unsupported(f"messages[{index}].audio")
    if not isinstance(content, str):
        field = f"messages[{index}].content"
        if role != "assistant" and "content" not in message:
            raise RequestError(f"{field} is required.", param=field)
        content = "" if content is None else text_of(content, field)
    if role == "assistant":
        text = content or message.get("refusal") or ""
        reasoning = message.get("reasoning") or message.get("reasoning_content") or ""
        return Message(role, text, name, _calls(index, message), reasoning=reasoning)
    if message.get("tool_calls") or message.get("function_call"):
        field = f"messages[{index}].tool_calls"
        raise RequestError("Only the assistant makes tool calls.", param=field)
    if role == "function":
        return Message("tool", content, call_id=name)
    # Few templates know the developer role, and some drop a role that they do not know.
    role = "system" if role == "developer" else role
    return Message(role, content, name, (), message.get("tool_call_id"))


def _calls(index: int, message: ChatMessage) -> tuple[PastCall, ...]:
    calls: list[PastCall] = []
    for call in message.get("tool_calls") or ():
        if custom := call.get("custom"):
            calls.append(PastCall(call["id"], custom.name, custom.input, custom=True))
        elif called := call.get("function"):
            calls.append(PastCall(call["id"], called["name"], called.get("arguments") or ""))
        else:
            field = f"messages[{index}].tool_calls[{len(calls)}]"
            problem = f"{field} needs a function or a custom tool."
            raise RequestError(problem, param=f"{field}.function")
    if called := message.get("function_call"):
        # Such a call has no id: its result names the function.
        calls.append(PastCall(called["name"], called["name"], called.get("arguments") or ""))
    return tuple(calls)


def _tools(body: ChatBody) -> tuple[Tool, ...]:
    if not body.functions:
        return distinct((t.to_tool(), f"tools[{i}].{t.type}") for i, t in enumerate(body.tools))
    if body.tools:
        raise RequestError("Send tools or functions, not both.", param="functions")
    return distinct((f.to_tool(), f"functions[{i}]") for i, f in enumerate(body.functions))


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
