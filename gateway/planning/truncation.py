"""Dropping the oldest messages of a conversation that has outgrown the context."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from gateway.errors import ContextOverflow, RequestError
from gateway.prompt.builder import PromptBuilder
from gateway.request import Message, Request, Tool

# Of the context: what is kept free for the answer, unless the client wants a shorter one.
_ANSWER_SHARE = 8
# Messages go in batches of this many characters for each token of context, about an eighth of it.
# So the prompt starts alike for many turns, and its prefix stays cached.
_BATCH_CHARACTERS_A_TOKEN = 0.5


def truncated(
    request: Request, tools: Sequence[Tool], prompts: PromptBuilder, context_length: int
) -> Request:
    room = min(request.sampling.get("max_tokens", context_length), context_length // _ANSWER_SHARE)

    def fits(candidate: Request) -> bool:
        try:
            prompts.build(candidate, tools, context_length - room + 1)
        except RequestError as error:
            if error.code != ContextOverflow.CODE:
                raise
            return False
        return True

    def from_on(cut: int) -> Request:
        return replace(request, messages=_kept(request.messages, cut))

    if fits(request):
        return request
    cuts = _cuts(request.messages, context_length * _BATCH_CHARACTERS_A_TOKEN)
    # If none leaves that room, the last is left to fit or to fail.
    return from_on(cuts[bisect_left(cuts[:-1], True, key=lambda cut: fits(from_on(cut)))])


def _cuts(messages: Sequence[Message], batch: float) -> list[int]:
    """The places from which messages may be kept. The last keeps only the newest turn."""
    cuts, size, last = [], 0, 0
    for index, message in enumerate(messages):
        if message.role in ("user", "assistant"):
            last = index
            if size >= batch:
                cuts.append(index)
                size = 0
        size += len(message.content) + len(message.reasoning) + 20
        size += sum(len(call.arguments) for call in message.calls)
    return [*cuts, last]


def _kept(messages: Sequence[Message], cut: int) -> tuple[Message, ...]:
    """The instructions and the user's last words stay. A result goes with its call."""
    first = next((at for at, m in enumerate(messages) if m.role != "system"), len(messages))
    task = max((at for at, m in enumerate(messages) if m.role == "user"), default=None)
    kept, dropped_calls = [], set[str | None]()
    for index, message in enumerate(messages):
        ids = {call.id for call in message.calls}
        if first <= index < cut and index != task:
            dropped_calls |= ids
        elif message.role != "tool" or message.call_id not in dropped_calls:
            dropped_calls -= ids
            kept.append(message)
    return tuple(kept)
