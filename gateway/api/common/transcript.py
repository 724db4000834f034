"""Messages from an API that spells an assistant's turn as a run of items or blocks."""

from gateway.api.common.content import Parts, message_of
from gateway.request import Message


class Transcript:
    def __init__(self) -> None:
        self._entries: list[Message | Parts] = []

    def add(self, message: Message) -> None:
        self._entries.append(message)

    def add_content(self, role: str, content: object, field: str) -> None:
        if role == "assistant":
            self.turn().add(content, field)
        else:
            self.add(message_of("user" if role == "user" else "system", content, field))

    def add_result(self, call_id: str, content: object, field: str, is_error: bool = False) -> None:
        result = message_of("tool", content, field)
        result.call_id, result.is_error = call_id, is_error
        self._entries.append(result)

    def turn(self) -> Parts:
        """The assistant's, which goes on until someone else speaks."""
        if self._entries and isinstance(turn := self._entries[-1], Parts):
            return turn
        self._entries.append(turn := Parts())
        return turn

    def messages(self) -> tuple[Message, ...]:
        entries = self._entries
        return tuple([e if isinstance(e, Message) else e.to_message("assistant") for e in entries])
