"""Telling the model what was rejected, and deciding what it does next.

| After an attempt that has                  | Comes                                             |
| Valid calls, and no rejection              | The end                                           |
| A rejection that is new, with retakes left | A retake                                          |
| Only text, where a call is optional        | The end                                           |
| Anything else, where forcing was asked for | One last retake, under a tight grammar            |
| Anything else, where a call is optional    | One last retake, with calls banned                |
| Anything else                              | An error, unless the client has had a valid call  |
"""

from dataclasses import replace
from functools import partial

from gateway.engines.protocol import ModelInfo
from gateway.errors import RequestError
from gateway.generation.gate import Gate
from gateway.generation.rejection import Rejection
from gateway.generation.telling import telling
from gateway.output import RepairOutcome
from gateway.planning.lanes import in_thread
from gateway.planning.planner import Planner, Turn
from gateway.request import ToolChoice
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
        self._was_last = False

    async def next_turn(self, gate: Gate, spent: int) -> Turn | None:
        """`spent` is the number of tokens generated so far."""
        rejections, must_call = gate.rejections, self._first.contract.plan.must_call
        is_new = bool(rejections) and not any(rejection in self.told for rejection in rejections)
        self.delivered += gate.delivered
        if rejections:
            self.told += rejections
            self._messages += telling(gate, self._retakes)
        elif gate.delivered:
            return self._end("corrected")
        elif not must_call and "".join(gate.text).strip():
            return self._end("corrected" if self.told[0].cause == "invalid_answer" else "text")

        is_forced = bool(rejections) and all(map(self._is_forced, rejections))
        if not self._was_last:
            if is_new and self._retakes < _MAX_RETAKES:
                return await self._retake(spent, may_decline=not is_forced)
            if is_forced or not must_call:
                self._was_last = True
                return await self._retake(spent, tight=is_forced, bans_calls=not is_forced)
        if is_forced or (must_call and not self.delivered):
            raise (rejections if is_forced else self.told)[0].error()
        return self._end("dropped")

    def _is_forced(self, rejection: Rejection) -> bool:
        """Whether the client has asked for a valid one, whatever the model would rather write."""
        plan = self._first.contract.plan
        if rejection.cause == "invalid_answer":
            return not plan.must_call
        return plan.must_call and not self.delivered and rejection.name in plan.pinned

    async def _retake(
        self, spent: int, *, may_decline: bool = False, **last_resort: bool
    ) -> Turn | None:
        request, plan = self._first.request, self._first.contract.plan
        if (left := self._first.sampling.max_tokens - spent) < 1:
            return self._end("cut")
        self._retakes += 1
        sampling = {**request.sampling, "max_tokens": left}
        request = replace(request, messages=self._messages, sampling=sampling)
        if may_decline and plan.must_call:
            # A model that has to call again mostly picks a substitute.
            choice = ToolChoice("auto", request.tool_choice.names)
            request = replace(request, tool_choice=choice, parallel_calls=not plan.single_call)
        prepare = partial(self._planner.prepare, request, self._model, **last_resort)
        try:
            return await in_thread(prepare)
        except RequestError as error:
            if error.code == "context_length_exceeded":
                return self._end("cut")
            raise self.told[0].error() from error

    def _end(self, outcome: RepairOutcome) -> Turn | None:
        self.outcome = outcome
        return None
