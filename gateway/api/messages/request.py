"""A Messages body as a `Request`."""

from gateway.api.common.fields import OtherType, distinct, text_of
from gateway.api.common.transcript import Transcript
from gateway.api.common.unsupported import cannot_force, refuse_unsupported, unsupported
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


def to_request(body: MessagesBody, model: str) -> Request:
    refuse_unsupported(body.model_extra or {})
    if body.thread and body.thread.type == "continue":
        # At this code, the SDK sends the whole conversation again.
        message = "This server keeps no threads. Send the whole conversation in messages."
        raise RequestError(message, param="thread", code="thread_not_found", status=404)
    transcript = Transcript("tool_use")
    if system := text_of(body.system, "system"):
        transcript.add_text("system", system)
    for index, turn in enumerate(body.messages):
        _add(turn, f"messages[{index}]", transcript)
    format = body.output_config.format or body.output_format
    thinking = body.thinking.type != "disabled" if body.thinking else None
    return Request(
        api="messages",
        messages=transcript.messages(),
        tools=distinct(
            (_tool(t), f"tools[{i}]") for i, t in enumerate(body.tools) if type(t) is ClientTool
        ),
        tool_choice=_tool_choice(body),
        parallel_calls=not body.tool_choice.disable_parallel_tool_use,
        answer_format=AnswerFormat(format.json_schema, strict=True) if format else None,
        model=model,
        stream=body.stream,
        stop=tuple(filter(None, body.stop_sequences)),
        sampling=body.sampling(body.max_tokens),
        template_kwargs=body.template_kwargs(body.output_config.effort, thinking),
    )


def refuse_prefill(body: MessagesBody) -> None:
    if body.messages[-1].role == "assistant":
        raise RequestError(
            "The last message is the assistant's, but this server cannot continue a message.",
            param="messages",
            code="unsupported_parameter",
        )


def ignored(body: MessagesBody) -> list[str]:
    wishes = {
        "mcp_servers": body.mcp_servers,
        "context_management": body.context_management,
        "resumption": body.resumption and body.resumption.type != "disabled",
        "thinking.budget_tokens": body.thinking and body.thinking.budget_tokens,
        "output_config.task_budget": body.output_config.task_budget,
    }
    return _hosted(body) + [name for name, wished in wishes.items() if wished]


def _add(turn: MessageParam, field: str, transcript: Transcript) -> None:
    if turn.output_config:
        raise unsupported(f"{field}.output_config")
    if isinstance(turn.content, str):
        transcript.add_text(turn.role, turn.content)
        return
    texts = []
    for index, block in enumerate(turn.content):
        if type(block) is TextBlock:
            texts.append(block.text)
        elif type(block) is ToolUseBlock and turn.role == "assistant":
            transcript.add_call(PastCall(block.id, block.name, to_json(block.input)))
        elif type(block) is ToolResultBlock and turn.role == "user":
            place = f"{field}.content[{index}]"
            transcript.add_result(
                block.tool_use_id,
                text_of(block.content, f"{place}.content"),
                f"{place}.tool_use_id",
                is_error=block.is_error or block.status == "failed",
            )
        elif type(block) is ThinkingBlock and turn.role == "assistant":
            transcript.add_reasoning(block.thinking)
        else:
            place = f"{field}.content[{index}]"
            message = f"{place} is a {block.type} block, which no {turn.role} message may hold."
            raise RequestError(message, param=place)
    if texts or turn.role == "assistant" or not turn.content:
        transcript.add_text(turn.role, "\n".join(texts))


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
