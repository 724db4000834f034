"""Telling the model what was rejected, and deciding what it does next.

| The attempt                                   | A call is optional   | A call is required |
| Has a rejection that is new, and retakes left | Tell it, and retake  | The same           |
| Has any other rejection, or nothing at all    | Retake, calls banned | Give up            |
| Has only text                                 | Done                 | Give up            |
| Has only valid calls                          | Done                 | Done               |

Giving up is an error, unless the client has had a valid call.
"""

from dataclasses import replace

from gateway.engines.protocol import ModelInfo
from gateway.errors import RequestError
from gateway.generation.gate import Gate
from gateway.generation.rejection import Rejection
from gateway.generation.telling import telling
from gateway.output import RepairOutcome
from gateway.planning.planner import Planner, Turn
from gateway.request import Request, ToolChoice
from parsers.events import Call

_MAX_RETAKES = 2


class Repair:
    def __init__(self, first: Turn, planner: Planner, model: ModelInfo) -> None:
        self.delivered: list[Call] = []
        self.told: list[Rejection] = []
        # Set once there is no further attempt.
        self.outcome: RepairOutcome | None = None
        self._first = first
        self._planner = planner
        self._model = model
        self._messages = first.request.messages
        self._retakes = 0
        self._has_banned_calls = False

    def next_turn(self, gate: Gate, spent: int) -> Turn | None:
        """`spent` is the number of tokens generated so far."""
        is_new = not any(rejection in self.told for rejection in gate.rejections)
        self.delivered += gate.delivered
        if gate.rejections:
            self.told += gate.rejections
            self._messages += telling(gate, self._retakes)
        must_call = self._first.contract.plan.must_call
        if gate.delivered and not gate.rejections:
            return self._end("corrected")
        if (
            gate.rejections
            and is_new
            and self._retakes < _MAX_RETAKES
            and not self._has_banned_calls
        ):
            return self._retake(self._after_telling(gate), spent)
        if must_call and not self.delivered:
            raise self.told[0].error()
        if must_call:
            return self._end("dropped")
        if gate.rejections and gate.rejections[0].cause == "invalid_answer":
            raise gate.rejections[0].error()
        if self._has_banned_calls or (not gate.rejections and "".join(gate.text).strip()):
            return self._end("corrected" if self.told[0].cause == "invalid_answer" else "text")
        self._has_banned_calls = True
        return self._retake(self._first.request, spent)

    def _after_telling(self, gate: Gate) -> Request:
        """A model that had to call again would have to pick a substitute, so it may give up."""
        request, plan = self._first.request, self._first.contract.plan
        is_forcing_asked = all(rejection.name in plan.pinned for rejection in gate.rejections)
        if not plan.must_call or (is_forcing_asked and not self.delivered):
            return request
        choice = ToolChoice("auto", request.tool_choice.names)
        return replace(request, tool_choice=choice, parallel_calls=not plan.single_call)

    def _retake(self, request: Request, spent: int) -> Turn | None:
        self._retakes += 1
        if (left := self._first.sampling.max_tokens - spent) < 1:
            return self._end("cut")
        sampling = {**request.sampling, "max_tokens": left}
        request = replace(request, messages=self._messages, sampling=sampling)
        plan = self._first.contract.plan
        # Where a grammar let a forced value through, a tighter one may not.
        tight = any(r.violations and (not r.name or r.name in plan.pinned) for r in self.told)
        try:
            return self._planner.prepare(
                request, self._model, tight=tight, bans_calls=self._has_banned_calls
            )
        except RequestError as error:
            if error.code == "context_length_exceeded":
                return self._end("cut")
            raise self.told[0].error() from error

    def _end(self, outcome: RepairOutcome) -> Turn | None:
        self.outcome = outcome
        return None
