"""Messages from an API that spells an assistant's turn as a run of items or blocks."""

from dataclasses import dataclass, field

from gateway.errors import RequestError
from gateway.request import Message, PastCall


@dataclass(slots=True)
class _AssistantTurn:
    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: list[PastCall] = field(default_factory=list)

    def to_message(self) -> Message:
        content, reasoning = ("\n".join(filter(None, run)) for run in (self.texts, self.thoughts))
        return Message("assistant", content, calls=tuple(self.calls), reasoning=reasoning)


class Transcript:
    def __init__(self, word_for_call: str) -> None:
        self._word_for_call = word_for_call
        self._entries: list[Message | _AssistantTurn] = []
        self._call_ids: set[str] = set()

    def add_text(self, role: str, text: str) -> None:
        if role == "assistant":
            self._turn().texts.append(text)
        else:
            self._entries.append(Message("user" if role == "user" else "system", text))

    def add_reasoning(self, text: str) -> None:
        if text:
            self._turn().thoughts.append(text)

    def add_call(self, call: PastCall) -> None:
        self._call_ids.add(call.id)
        self._turn().calls.append(call)

    def add_result(self, call_id: str, text: str, id_field: str, *, is_error: bool = False) -> None:
        if call_id not in self._call_ids:
            message = f"{id_field} is {call_id!r}, which matches no earlier {self._word_for_call}."
            raise RequestError(message, param=id_field)
        self._entries.append(Message("tool", text, call_id=call_id, is_error=is_error))

    def messages(self) -> tuple[Message, ...]:
        return tuple([e if isinstance(e, Message) else e.to_message() for e in self._entries])

    def _turn(self) -> _AssistantTurn:
        if self._entries and isinstance(turn := self._entries[-1], _AssistantTurn):
            return turn
        self._entries.append(turn := _AssistantTurn())
        return turn
