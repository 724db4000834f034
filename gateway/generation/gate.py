"""The last check: a call or an answer that is not valid gets no further.

| In a stream, a call                                 | Is let out   |
| To a tool that may not be called                    | Never        |
| That the grammar makes valid, or that is not checked | At once      |
| Any other                                           | Once it is whole and valid, or else long |

An invalid call that is not out becomes a `Rejection`, which is told to the model. One that is
out ends the request in an error, unclosed. One that is not checked is delivered, and counted.
"""

import json
import logging
import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

from gateway.generation.open_call import OpenCall
from gateway.generation.rejection import Rejection
from gateway.planning.contract import Contract
from gateway.planning.lanes import at_once
from parsers.events import Arguments, Call, CallFailed, CallStart, Event, Reasoning, Text
from parsers.reading.cursor import Malformed

logger = logging.getLogger(__name__)

Fault = Literal["malformed", "cut", "schema_violation"]

# Characters of arguments: a few seconds of generation, and more than nearly all calls have.
LONG_CALL = 1000


class Gate:
    def __init__(self, contract: Contract, earlier: Sequence[Call] = ()) -> None:
        """`earlier` has the calls that the client got from earlier attempts."""
        # In the model's order, with the arguments as JSON also for a custom tool.
        self.written: list[Call | Rejection] = []
        self.delivered: list[Call] = []
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.slips = 0
        self.fault: Fault | None = None
        self.has_broken_call = False
        # Set once the rest of the output is of no use.
        self.is_shut = False
        self.rejections: list[Rejection] = []
        self._contract = contract
        self._earlier = earlier
        self._custom_tools = {tool.name for tool in contract.plan.callable_tools if tool.custom}
        self._call: OpenCall | None = None
        self._holds_text = bool(contract.answer) and (
            contract.is_answer_loose or not contract.is_streamed
        )

    async def admit(self, event: Event, passed: list[Event]) -> None:
        """Raises `RequestError` at something invalid of which the client has seen a part."""
        if isinstance(event, Text):
            # What follows a rejected call takes for granted that it was made.
            if not self.rejections:
                self.text.append(event.text)
                if not self._holds_text:
                    passed.append(event)
        elif isinstance(event, Arguments):
            assert self._call is not None
            try:
                self._call.add(event.text, passed)
            except Malformed as error:
                self._fail(CallFailed("malformed", str(error), self._call.name), passed)
        elif isinstance(event, Reasoning):
            self.reasoning.append(event.text)
            passed.append(event)
        elif isinstance(event, CallStart):
            self._call = self._open(event.name)
        elif isinstance(event, Call):
            await self._complete(passed)
        else:
            self._fail(event, passed)

    async def pause(self, passed: list[Event]) -> None:
        """Between the engine's steps. A call that came whole in one is checked before it is out."""
        if self._call and self._call.is_overdue:
            try:
                await self._call.let_out_unless_invalid(passed)
            except Malformed as error:
                self._fail(CallFailed("malformed", str(error), self._call.name), passed)

    async def close(self, passed: list[Event], *, is_whole: bool) -> None:
        """End the turn. An answer that is not whole cannot be validated."""
        if not (schema := self._contract.answer):
            return
        text = "".join(self.text)
        check = partial(schema.violations, text, unique_keys=self._contract.is_answer_loose)
        if is_whole and not self.written and (violations := await at_once(check)):
            rejection = Rejection("invalid_answer", "", text, tuple(violations))
            self._reject(rejection, is_out=not self._holds_text)
        elif text and self._holds_text:
            passed.append(Text(text))

    def _open(self, name: str) -> OpenCall:
        contract = self._contract
        needs_check = name in contract.plan.checked and not contract.is_exact(name)
        patience: float = LONG_CALL if needs_check or contract.has_tagged_arguments else 0
        # A call that has been sent cannot be taken back if it turns out to be an earlier one.
        may_repeat = any(c.name == name and len(c.arguments) > patience / 2 for c in self._earlier)
        if not contract.is_streamed or not self._may_call(name) or may_repeat:
            patience = math.inf
        mends = contract.schemas[name] if needs_check else None
        return OpenCall(name, patience, mends, custom=name in self._custom_tools)

    def _may_call(self, name: str) -> bool:
        return name in self._contract.schemas and self._contract.plan.constraint != "text_only"

    async def _complete(self, passed: list[Event]) -> None:
        call, self._call = self._call, None
        assert call is not None
        if not self._may_call(call.name):
            return self._reject(Rejection("unknown_tool", call.name, call.text), is_out=False)
        schema = self._contract.schemas[call.name]
        arguments, violations = await at_once(partial(call.check, schema))
        if violations:
            logger.warning("A call to %r broke the keyword %r", call.name, violations[0].keyword)
            if call.name in self._contract.plan.checked:
                rejection = Rejection("invalid_arguments", call.name, arguments, tuple(violations))
                return self._reject(rejection, is_out=call.is_out)
            self.fault = "schema_violation"
        whole = Call(call.name, arguments)
        self.written.append(whole)
        if call.is_out or not any(is_same_call(whole, earlier) for earlier in self._earlier):
            self.slips += call.has_mended
            self.delivered.append(whole)
            call.deliver(arguments, passed)
        return None

    def _fail(self, failure: CallFailed, passed: list[Event]) -> None:
        logger.warning("A tool call was %s: %s", failure.kind, failure.reason)
        call, self._call, plan = self._call, None, self._contract.plan
        if failure.name and (
            failure.name in plan.checked or plan.open_names or failure.is_ambiguous
        ):
            self.is_shut = True
            text = call.text if call else "{}"
            rejection = Rejection("malformed", failure.name, text, reason=failure.reason)
            self._reject(rejection, is_out=bool(call and call.is_out))
        else:
            self.fault = failure.kind
            self.has_broken_call |= call is not None
            passed.append(failure)

    def _reject(self, rejection: Rejection, *, is_out: bool) -> None:
        self.written.append(rejection)
        self.rejections.append(rejection)
        if is_out:
            # The step that would have closed the arguments is never sent.
            raise rejection.error()


def is_same_call(one: Call, other: Call) -> bool:
    return one.name == other.name and _canonical(one.arguments) == _canonical(other.arguments)


def _canonical(arguments: str) -> str:
    return json.dumps(json.loads(arguments), sort_keys=True)
