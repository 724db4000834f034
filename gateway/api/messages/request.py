"""A Messages body as a `Request`."""

from gateway.api.common.content import Parts, altered_in, message_of
from gateway.api.common.fields import OtherType, distinct
from gateway.api.common.transcript import Transcript
from gateway.api.common.unsupported import cannot_force, refuse_unsupported
from gateway.api.messages.body import (
    ClientTool,
    MessageParam,
    MessagesBody,
    TextBlock,
    ThinkingBlock,
    ToolResultBlock,
    ToolUseBlock,
)
from gateway.errors import RequestError
from gateway.request import AnswerFormat, PastCall, Request, Tool, ToolChoice
from parsers.json_spelling import to_json

_BILLING = "x-anthropic-billing-header"


def to_request(body: MessagesBody, model: str) -> Request:
    refuse_unsupported(body.model_extra or {})
    if body.thread and body.thread.type == "continue":
        # At this code, the SDK sends the whole conversation again.
        message = "This server keeps no threads. Send the whole conversation in messages."
        raise RequestError(message, param="thread", code="thread_not_found", status=404)
    transcript = Transcript()
    if (system := message_of("system", _without_billing(body.system), "system")).content:
        transcript.add(system)
    for index, turn in enumerate(body.messages):
        _add(turn, f"messages[{index}].content", transcript)
    messages = transcript.messages()
    tools, displaced = distinct([_tool(tool) for tool in body.tools if type(tool) is ClientTool])
    format = body.output_config.format or body.output_format
    thinks = body.thinking.type != "disabled" if body.thinking else None
    wishes = {
        "mcp_servers": body.mcp_servers,
        "context_management": body.context_management,
        "resumption": body.resumption and body.resumption.type != "disabled",
        "output_config.task_budget": body.output_config.task_budget,
        "messages.output_config": any(turn.output_config for turn in body.messages),
        "messages.clear_at": any(turn.clear_at not in (None, "never") for turn in body.messages),
    }
    return Request(
        api="messages",
        messages=messages,
        tools=tools,
        tool_choice=_tool_choice(body),
        parallel_calls=not body.tool_choice.disable_parallel_tool_use,
        answer_format=AnswerFormat(format.json_schema, strict=True) if format else None,
        model=model,
        stream=body.stream,
        stop=tuple(filter(None, body.stop_sequences)),
        sampling=body.sampling(body.max_tokens),
        template_kwargs=body.template_kwargs(body.output_config.effort, thinks),
        reasoning_budget=body.reasoning_budget(
            body.thinking.budget_tokens if body.thinking else None
        ),
        continues=True,
        ignored=body.ignored(_hosted(body), altered_in(messages), displaced, **wishes),
    )


def _without_billing(system: object) -> object:
    """Claude Code opens with a line for Anthropic's servers, which differs in each conversation."""
    if isinstance(system, str):
        return system.partition("\n")[2].lstrip("\n") if system.startswith(_BILLING) else system
    if not isinstance(system, list):
        return system
    blocks = []
    for block in system:
        text = block.get("text") if isinstance(block, dict) else block
        if not (isinstance(text, str) and text.startswith(_BILLING)):
            blocks.append(block)
        elif rest := _without_billing(text):
            blocks.append(rest)
    return blocks


def _add(turn: MessageParam, field: str, transcript: Transcript) -> None:
    role = turn.role
    if isinstance(turn.content, str):
        return transcript.add_content(role, turn.content, field)
    parts, has_results = transcript.turn() if role == "assistant" else Parts(), False
    for index, block in enumerate(turn.content):
        if type(block) is TextBlock:
            parts.texts.append(block.text)
        elif type(block) is ToolUseBlock and role == "assistant":
            parts.calls.append(PastCall(block.id, block.name, to_json(block.input)))
        elif type(block) is ToolResultBlock and role == "user":
            failed, has_results = block.is_error or block.status == "failed", True
            place = f"{field}[{index}].content"
            transcript.add_result(block.tool_use_id, block.content, place, failed)
        elif type(block) is ThinkingBlock:
            parts.thoughts.append(block.thinking)
        else:
            parts.add_part(block.model_dump(), f"{field}[{index}]")
    if role != "assistant" and (parts.texts or parts.thoughts or not has_results):
        is_note = has_results and all(map(_is_reminder, parts.texts))
        transcript.add(parts.to_message("system" if is_note else role))
    return None


def _is_reminder(text: str) -> bool:
    """Claude Code's own notes in a tool loop. As the user's words, they would end the loop."""
    return text.startswith("<system-reminder>") and text.rstrip().endswith("</system-reminder>")


def _tool(tool: ClientTool) -> Tool:
    examples = [f"Example input: {to_json(example)}" for example in tool.input_examples or ()]
    description = "\n".join(filter(None, [tool.description, *examples]))
    return Tool(tool.name, description, tool.input_schema, tool.strict)


def _hosted(body: MessagesBody) -> list[str]:
    return [tool.name or tool.type for tool in body.tools if type(tool) is OtherType]


def _tool_choice(body: MessagesBody) -> ToolChoice:
    choice = body.tool_choice
    if choice.type != "tool":
        return ToolChoice("required" if choice.type == "any" else choice.type)
    if choice.name is None:
        raise RequestError("tool_choice.name is required.", param="tool_choice.name")
    if choice.name in _hosted(body):
        raise cannot_force(choice.name)
    return ToolChoice("named", (choice.name,))
