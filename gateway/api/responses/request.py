"""A Responses body, with the stored turns before it, as a `Request`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from gateway.api.common.fields import text_of
from gateway.api.common.transcript import Transcript
from gateway.api.common.unsupported import refuse_unsupported
from gateway.api.responses.body import (
    CustomCallItem,
    FunctionCallItem,
    Item,
    MessageItem,
    ReasoningItem,
    ResponsesBody,
    ResultItem,
    ToolsItem,
)
from gateway.api.responses.toolbox import Toolbox, flat_name
from gateway.errors import RequestError
from gateway.request import PastCall, Request


@dataclass(frozen=True)
class Translation:
    request: Request
    toolbox: Toolbox
    ignored: list[str]

    @contextmanager
    def own_fields(self) -> Iterator[None]:
        """Where the pipeline finds fault with a field, give it this body's name for it."""
        try:
            yield
        except RequestError as error:
            tools = {f"tools[{i}]": e.field for i, e in enumerate(self.toolbox.entries.values())}
            names = {"messages": "input", "response_format": "text.format", **tools}
            error.param = error.param and names.get(error.param, error.param)
            raise


def translate(body: ResponsesBody, earlier: Sequence[Item], model: str) -> Translation:
    refuse_unsupported(body.model_extra or {})
    transcript, toolbox = Transcript("tool call"), Toolbox()
    toolbox.add(body.tools, "tools")
    if body.instructions:
        transcript.add_text("system", body.instructions)
    for item in earlier:
        _add(item, "previous_response_id", transcript, toolbox)
    for index, item in enumerate(body.input):
        _add(item, f"input[{index}]", transcript, toolbox)
    if not (messages := transcript.messages()) or not (earlier or body.input):
        raise RequestError("input is required, and must hold a message.", param="input")

    logprobs = body.top_logprobs or "message.output_text.logprobs" in body.include
    request = Request(
        api="responses",
        messages=messages,
        tools=tuple(entry.tool for entry in toolbox.entries.values()),
        tool_choice=toolbox.choice(body.tool_choice),
        parallel_calls=body.parallel_tool_calls,
        answer_format=body.text.format.to_format(),
        model=model,
        stream=body.stream,
        sampling=body.sampling(body.max_output_tokens, body.top_logprobs if logprobs else None),
        template_kwargs=body.template_kwargs(body.reasoning.effort),
    )
    wishes = {
        "truncation": body.truncation == "auto",
        "context_management": body.context_management,
        "reasoning.context": body.reasoning.context == "current_turn",
        "reasoning.mode": body.reasoning.mode not in (None, "standard"),
    }
    return Translation(request, toolbox, toolbox.hosted + [n for n, on in wishes.items() if on])


def _add(item: Item, field: str, transcript: Transcript, toolbox: Toolbox) -> None:
    # Comparing types is several times quicker than `isinstance` is on pydantic's classes.
    if type(item) is MessageItem:
        transcript.add_text(item.role, text_of(item.content, f"{field}.content"))
    elif type(item) is FunctionCallItem:
        name = flat_name(item.namespace, item.name)
        transcript.add_call(PastCall(item.call_id, name, item.arguments or ""))
    elif type(item) is ResultItem:
        text = text_of(item.output, f"{field}.output")
        transcript.add_result(item.call_id, text, f"{field}.call_id")
    elif type(item) is CustomCallItem:
        name = flat_name(item.namespace, item.name)
        transcript.add_call(PastCall(item.call_id, name, item.input, custom=True))
    elif type(item) is ReasoningItem:
        text = text_of(item.content, f"{field}.content")
        transcript.add_reasoning(text or text_of(item.summary, f"{field}.summary"))
    elif type(item) is ToolsItem:
        toolbox.add(item.tools, f"{field}.tools")
