"""The last check: a call or an answer that breaks its schema gets no further.

| A call that is                           | Is     | And if it is invalid |
| Pinned, streamed and held by the grammar | Passed | Rejected, unclosed   |
| Pinned otherwise                         | Held   | Rejected, unseen     |
| Not pinned                               | Passed | Counted              |
"""

import logging
from dataclasses import dataclass
from typing import Literal

from gateway.errors import RequestError
from gateway.generation.custom_input import CustomInputDecoder
from gateway.planning.contract import Contract
from grammars.schema.checked import Violation
from parsers.events import Arguments, Call, CallFailed, CallStart, Event, Text

logger = logging.getLogger(__name__)

Fault = Literal["malformed", "cut", "schema_violation"]


@dataclass
class Rejected(Exception):
    # None for an answer.
    call: CallStart | None
    violation: Violation
    # Whether the client has seen none of it, so that it can be sampled again.
    was_held: bool

    def error(self, attempts: int) -> RequestError:
        what = f"call to {self.call.name!r}" if self.call else "answer"
        tried = f", in each of {attempts} attempts" if attempts > 1 else ""
        return RequestError(
            f"The model's {what} breaks the keyword {self.violation.keyword!r} at "
            f"{self.violation.path}{tried}.",
            code="invalid_tool_call" if self.call else "invalid_answer",
            status=500,
        )


class Gate:
    """Holds back what only validation can vouch for. In a whole reply that costs nothing."""

    def __init__(self, contract: Contract) -> None:
        self.started_calls = 0
        self.whole_calls = 0
        self.fault: Fault | None = None
        self._contract = contract
        self._custom_tools = {tool.name for tool in contract.plan.callable_tools if tool.custom}
        self._call = CallStart("")
        self._custom: CustomInputDecoder | None = None
        self._held: list[Event] | None = None
        self._answer: list[str] = []
        self._holds_answer = contract.is_answer_loose or not contract.is_streamed

    def admit(self, event: Event, passed: list[Event]) -> None:
        if isinstance(event, Arguments):
            if self._custom:
                event = Arguments(self._custom.feed(event.text))
            if event.text:
                (passed if self._held is None else self._held).append(event)
        elif isinstance(event, Text) and self._contract.answer:
            self._answer.append(event.text)
            if not self._holds_answer:
                passed.append(event)
        elif isinstance(event, CallStart):
            self._start(event, passed)
        elif isinstance(event, Call):
            self._complete(event, passed)
        elif isinstance(event, CallFailed):
            logger.warning("A tool call was %s: %s", event.kind, event.reason)
            self.fault = event.kind
            if self._held and not self._contract.is_loose(self._call.name):
                passed += self._held
            self._held = None
            passed.append(event)
        else:
            passed.append(event)

    def close(self, passed: list[Event], *, is_whole: bool) -> None:
        """End the turn. An answer that is not whole cannot be validated."""
        if not (schema := self._contract.answer):
            return
        text, self._answer = "".join(self._answer), []
        is_answer, is_loose = is_whole and not self.whole_calls, self._contract.is_answer_loose
        if is_answer and (violation := schema.violation(text, unique_keys=is_loose)):
            raise Rejected(None, violation, self._holds_answer)
        if text and self._holds_answer:
            passed.append(Text(text))

    def _start(self, call: CallStart, passed: list[Event]) -> None:
        contract = self._contract
        self.started_calls += 1
        self._call = call
        self._custom = CustomInputDecoder() if call.name in self._custom_tools else None
        is_pinned = call.name in contract.plan.pinned
        if contract.is_loose(call.name) or (is_pinned and not contract.is_streamed):
            self._held = [call]
        else:
            passed.append(call)

    def _complete(self, call: Call, passed: list[Event]) -> None:
        contract, held, self._held = self._contract, self._held, None
        unique_keys = contract.is_loose(call.name)
        if violation := contract.schemas[call.name].violation(
            call.arguments, unique_keys=unique_keys
        ):
            logger.warning("A call to %r broke the keyword %r", call.name, violation.keyword)
            if call.name in contract.plan.pinned:
                self.started_calls -= 1
                raise Rejected(self._call, violation, held is not None)
            self.fault = "schema_violation"
        passed += held or ()
        if self._custom:
            whole, rest = self._custom.finish(call.arguments)
            passed += [Arguments(rest)] if rest else []
            call = Call(call.name, whole)
        self.whole_calls += 1
        passed.append(call)
