"""A Responses body, with the stored turns before it, as a `Request`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from gateway.api.common.content import Parts, altered_in, text_of
from gateway.api.common.fields import OtherPart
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
from gateway.prompt import wording
from gateway.request import Message, PastCall, Request, StandIn
from parsers.json_spelling import Json


@dataclass(frozen=True)
class Translation:
    request: Request
    toolbox: Toolbox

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
    transcript, toolbox = Transcript(), Toolbox()
    toolbox.add(body.tools, "tools")
    if body.instructions:
        transcript.add(Message("system", body.instructions))
    for item in earlier:
        _add(item, "previous_response_id", transcript, toolbox)
    for index, item in enumerate(body.input):
        _add(item, f"input[{index}]", transcript, toolbox)
    if not (messages := transcript.messages()) or not (earlier or body.input):
        raise RequestError("input is required, and must hold a message.", param="input")

    logprobs = body.top_logprobs or "message.output_text.logprobs" in body.include
    wishes = {
        "context_management": body.context_management,
        "reasoning.context": body.reasoning.context == "current_turn",
        "reasoning.mode": body.reasoning.mode not in (None, "standard"),
    }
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
        reasoning_budget=body.reasoning_budget(),
        truncates=body.truncation == "auto",
        ignored=body.ignored(toolbox.left_out, altered_in(messages), **wishes),
    )
    return Translation(request, toolbox)


def _add(item: Item, field: str, transcript: Transcript, toolbox: Toolbox) -> None:
    # Comparing types is several times quicker than `isinstance` is on pydantic's classes.
    if type(item) is MessageItem:
        transcript.add_content(item.role, item.content, f"{field}.content")
    elif type(item) is FunctionCallItem:
        name = flat_name(item.namespace, item.name)
        transcript.turn().calls.append(PastCall(item.call_id, name, item.arguments or ""))
    elif type(item) is ResultItem:
        transcript.add_result(item.call_id or "", item.output, f"{field}.output")
    elif type(item) is CustomCallItem:
        name = flat_name(item.namespace, item.name)
        transcript.turn().calls.append(PastCall(item.call_id, name, item.input, custom=True))
    elif type(item) is ReasoningItem:
        text = text_of(item.content, f"{field}.content")
        if text := text or text_of(item.summary, f"{field}.summary"):
            transcript.turn().thoughts.append(text)
    elif type(item) is ToolsItem:
        names = toolbox.add(item.tools, f"{field}.tools")
        if item.type == "tool_search_output":
            found = "\n".join(map(wording.tool_found, names))
            transcript.add(Message("user", found, stand_ins=(StandIn(item.type, field),)))
    elif type(item) is OtherPart:
        _add_other(item.root, field, transcript)


def _add_other(item: Json | str, field: str, transcript: Transcript) -> None:
    """The model made a hosted tool's call. Whatever else there is came from outside it."""
    if isinstance(item, dict) and item["type"].endswith(("_call", "_request")):
        transcript.turn().add_part(item, field)
    else:
        parts = Parts()
        parts.add_part(item, field)
        transcript.add(parts.to_message("user"))
