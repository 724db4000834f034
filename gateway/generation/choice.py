"""One choice of a request: an attempt on the engine, and further ones if it needs repair."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace
from functools import partial

from gateway.engines.protocol import Delta, Engine, ModelInfo
from gateway.errors import RequestError
from gateway.generation.attempt import Attempt
from gateway.generation.echo import EchoFilter
from gateway.generation.gate import Gate
from gateway.generation.output_log import log_output
from gateway.generation.repair import Repair
from gateway.output import Outcome, RepairCause, RepairOutcome, Step
from gateway.planning.lanes import in_thread
from gateway.planning.planner import Planner, Turn
from parsers.events import Text

Deltas = AsyncGenerator[Delta, None]


class Choice:
    def __init__(
        self, index: int, turn: Turn, planner: Planner, model: ModelInfo, is_logged: bool
    ) -> None:
        # None until the choice has ended.
        self.outcome: Outcome | None = None
        # What telling the model has added to the prompt, beside the model's own tokens.
        self.told_tokens = 0
        self.attempts: list[Attempt] = []
        self._index = index
        self._first = turn
        self._planner = planner
        self._is_logged = is_logged
        self._repair = Repair(turn, planner, model)

    @property
    def completion_tokens(self) -> int:
        return sum(attempt.tokens for attempt in self.attempts)

    @property
    def calls(self) -> int:
        return sum(len(attempt.gate.delivered) for attempt in self.attempts)

    def repairs(self) -> list[tuple[RepairCause, RepairOutcome]]:
        """A call that the model repeated counts once."""
        gates = [attempt.gate for attempt in self.attempts]
        counted: list[tuple[RepairCause, RepairOutcome]] = []
        if outcome := self._repair.outcome:
            rejections = {rejection for gate in gates for rejection in gate.rejections}
            counted += [(rejection.cause, outcome) for rejection in rejections]
        counted += [("slip", "mended") for gate in gates for _ in range(gate.slips)]
        return counted

    async def steps(self, engine: Engine) -> AsyncGenerator[Step, None]:
        turn: Turn | None = self._first
        try:
            while turn:
                echo = EchoFilter(self._sent_texts())
                attempt = Attempt(self._index, turn, self._planner, self._repair.delivered)
                self.attempts.append(attempt)
                deltas: Deltas | None = self._generate(engine, turn, attempt, turn.opening.tag)
                with self._logging(turn, attempt):
                    while deltas:
                        async with aclosing(deltas):
                            async for delta in deltas:
                                step = await attempt.advance(delta)
                                if turn is not self._first:
                                    self._filter_retake(step, echo)
                                if step.finish or attempt.resumption:
                                    break
                                yield step
                            else:
                                message = "The engine ended the request without a reason."
                                raise RequestError(message, status=500)
                            if delta.finish:
                                # Left to end by itself, it is not logged as aborted.
                                await anext(deltas, None)
                        if step.finish is None:
                            yield step
                        deltas = await self._resumed(engine, turn, attempt)
                turn = await self._after(turn, attempt, step)
                yield step
        except RequestError as error:
            if not error.retry:
                self.outcome, self._repair.outcome = "schema_violation", "failed"
            raise

    def _sent_texts(self) -> list[str]:
        if self._first.contract.answer:
            return []
        return ["".join(attempt.gate.text) for attempt in self.attempts]

    @contextmanager
    def _logging(self, turn: Turn, attempt: Attempt) -> Iterator[None]:
        try:
            yield
        finally:
            if self._is_logged:
                log_output(turn, self._planner.dialect, attempt.text, attempt.finish)

    async def _resumed(self, engine: Engine, turn: Turn, attempt: Attempt) -> Deltas | None:
        if not (resumption := attempt.resume()):
            return None
        tag = await in_thread(partial(self._planner.tag_after_reasoning, turn, resumption.closer))
        if (token := resumption.banned_token) is not None:
            bias = {**(turn.sampling.logit_bias or {}), token: -100.0}
            sampling = replace(turn.sampling, logit_bias=bias, max_tokens=attempt.tokens + 1)
            turn = replace(turn, sampling=sampling)
        return self._generate(engine, turn, attempt, tag)

    def _generate(self, engine: Engine, turn: Turn, attempt: Attempt, tag: str | None) -> Deltas:
        sampling, written = turn.sampling, attempt.output
        if sampling.seed is not None:
            # A seed of its own for each choice, within the 63 bits that every engine takes.
            sampling = replace(sampling, seed=(sampling.seed + self._index) % 2**63)
        if sampling.kv_transfer_params and (written or turn is not self._first):
            # They name the blocks of the first prompt, which can be fetched only once.
            sampling = replace(sampling, kv_transfer_params=None)
        if sampling.min_tokens:
            sampling = replace(
                sampling, min_tokens=max(sampling.min_tokens - self.completion_tokens, 0)
            )
        if not written:
            return engine.generate(turn.prompt, tag, sampling)
        brief = sampling.brief and replace(sampling.brief, written=len(written))
        sampling = replace(sampling, max_tokens=sampling.max_tokens - attempt.tokens, brief=brief)
        return engine.generate(turn.prompt + written, tag, sampling)

    def _filter_retake(self, step: Step, echo: EchoFilter) -> None:
        if self._first.contract.plan.must_call:
            step.events = [event for event in step.events if not isinstance(event, Text)]
        else:
            step.events = echo.apply(step.events)

    async def _after(self, turn: Turn, attempt: Attempt, last: Step) -> Turn | None:
        """The next turn, if there is one. Otherwise the last step gets the choice's finish."""
        repair, gate = self._repair, attempt.gate
        _check_obligation(turn, gate, last)
        if gate.rejections or repair.told:
            if last.finish == "length":
                repair.outcome = "cut"
            elif retake := await repair.next_turn(gate, self.completion_tokens):
                self.told_tokens += max(len(retake.prompt) - len(turn.prompt) - attempt.tokens, 0)
                last.finish = last.stop_string = None
                return retake
        if repair.outcome == "cut":
            last.finish, last.stop_string = "length", None
        elif last.finish == "stop" and self.calls and not gate.has_broken_call:
            last.finish = "tool_calls"
        is_wanting = turn.contract.plan.must_call or repair.outcome == "cut"
        self.outcome = gate.fault or (
            "tool_call" if self.calls else "cut" if is_wanting else "text"
        )
        return None


def _check_obligation(turn: Turn, gate: Gate, last: Step) -> None:
    """An upstream that passed the check at start-up may since have been replaced."""
    if not (turn.opening.tag and turn.contract.plan.must_call) or gate.written:
        return
    has_ended = last.finish == "stop" and not last.stop_string
    if has_ended or (not gate.fault and "".join(gate.text).strip()):
        message = "The engine ignored the grammar, and made no call where one is required."
        raise RequestError(message, status=502)
