"""Dropping the oldest messages of a conversation that has outgrown the context."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace

from gateway.errors import ContextOverflow, RequestError
from gateway.prompt.builder import PromptBuilder
from gateway.prompt.image_marks import count_marks
from gateway.request import Message, Request, Tool

# Of the context: what is kept free for the answer, unless the client wants a shorter one.
_ANSWER_SHARE = 8
# Messages go in batches of about this share, so the prompt starts alike for many turns, and its
# prefix stays cached.
_BATCH_SHARE = 8
_CHARACTERS_A_TOKEN = 4


def truncated(
    request: Request, tools: Sequence[Tool], prompts: PromptBuilder, context_length: int
) -> Request:
    room = min(request.sampling.get("max_tokens", context_length), context_length // _ANSWER_SHARE)

    def image_tokens(message: Message) -> int:
        return request.tokens_an_image * count_marks(message.content)

    def fits(candidate: Request) -> bool:
        try:
            prompt = prompts.build(candidate, tools, context_length - room + 1)
        except RequestError as error:
            if error.code != ContextOverflow.CODE:
                raise
            return False
        return len(prompt) + sum(map(image_tokens, candidate.messages)) + room <= context_length

    def from_on(cut: int) -> Request:
        return replace(request, messages=_kept(request.messages, cut))

    if fits(request):
        return request
    cuts = _cuts(request.messages, context_length / _BATCH_SHARE, image_tokens)
    # If none leaves that room, the last is left to fit or to fail.
    return from_on(cuts[bisect_left(cuts[:-1], True, key=lambda cut: fits(from_on(cut)))])


def _cuts(
    messages: Sequence[Message], batch: float, image_tokens: Callable[[Message], int]
) -> list[int]:
    """The places from which messages may be kept. The last keeps only the newest turn."""
    cuts, size, last = [], 0, 0
    for index, message in enumerate(messages):
        if message.role in ("user", "assistant"):
            last = index
            if size >= batch * _CHARACTERS_A_TOKEN:
                cuts.append(index)
                size = 0
        size += len(message.content) + len(message.reasoning) + 20
        size += sum(len(call.arguments) for call in message.calls)
        size += image_tokens(message) * _CHARACTERS_A_TOKEN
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
