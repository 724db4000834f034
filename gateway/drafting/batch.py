"""Which requests of a step are drafted, and how far."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from gateway.drafting.brief import Brief
from gateway.drafting.drafter import Drafter
from gateway.drafting.memory import Memory, Prompt
from gateway.drafting.step_cost import StepCost

# Under vLLM's name, since only that is logged in its processes.
logger = logging.getLogger(f"vllm.{__name__}")

# What one draft takes and how many steps it saves, until drafts have shown otherwise.
_SECONDS, _STEPS_SAVED = 25e-6, 0.4
# The figures follow this many drafts. While there are none, they return over this many steps.
_RECENT_DRAFTS, _PATIENCE = 2000, 5000
# For what is not timed, and for doubt.
_MARGIN = 1.5


@dataclass(slots=True, eq=False)
class Job:
    """A request, as its engine shows it."""

    brief: Brief
    prompt: Prompt
    # The engine's own list, which grows.
    output: Sequence[int]
    max_tokens: int
    # The draft of a step that has not ended, if there is such a step.
    running: list[int] | None = None
    drafter: Drafter | None = None
    has_failed: bool = False


class Batch:
    def __init__(self, memory: Memory, cost: StepCost, room: int, longest: int) -> None:
        """All the drafts of a step have `room` tokens, and each at most the `longest`."""
        self.cost = cost
        self._memory, self._room, self._longest = memory, room, longest
        self._seconds, self._steps_saved = _SECONDS, _STEPS_SAVED
        # Numba compiles each function at its first use, which no request should wait for.
        sample = Drafter(Brief(escapes=True, remember=False), Prompt([0]), memory, 0)
        sample.follow([0])
        sample.draft(1.0)
        sample.finish()

    def pays(self, requests: int) -> bool:
        """Whether drafts save more than they take. The fuller a step is, the less it wastes."""
        return self._steps_saved * self.cost.fixed * self.cost.each > self._seconds * requests

    def drafts(self, jobs: Sequence[Job], requests: int) -> dict[Job, list[int]]:
        """For a step of so many `requests`, of which the `jobs` may be drafted."""
        if not jobs or self.cost.needs_plain_step:
            return {}
        if not self.pays(requests):
            self._settle(_SECONDS, _STEPS_SAVED, 1 / _PATIENCE)
            return {}
        step_cost = self.cost.fixed / requests
        # Reading a prompt is not timed: the engine needs far longer for it, and only once.
        for job in jobs:
            if not (job.drafter or job.has_failed):
                self._start(job, step_cost * self.cost.each)
        started = time.perf_counter()
        drafts, gain, size = {}, 0.0, 0
        for job in jobs:
            if (draft := self._draft(job, step_cost)) and job.drafter:
                drafts[job], gain, size = draft, gain + job.drafter.gain, size + len(draft)
        seconds = _MARGIN * (time.perf_counter() - started) / len(jobs)
        self._settle(seconds, gain / step_cost / len(jobs), len(jobs) / _RECENT_DRAFTS)
        if gain < self.cost.jump:
            return {}
        return drafts if size <= self._room else self._best_of(drafts)

    def finish(self, job: Job) -> None:
        try:
            if drafter := job.drafter:
                drafter.follow(job.output[drafter.followed :])
                drafter.finish()
        except Exception as error:
            _give_up(job, error)

    def _start(self, job: Job, step_seconds: float) -> None:
        try:
            job.drafter = Drafter(job.brief, job.prompt, self._memory, step_seconds)
        except Exception as error:
            _give_up(job, error)

    def _draft(self, job: Job, step_cost: float) -> list[int]:
        if not (drafter := job.drafter):
            return []
        try:
            if new := job.output[drafter.followed :]:
                drafter.follow(new)
            left = job.max_tokens - drafter.followed - 1
            if job.running is not None:
                left -= len(job.running) + 1
            return drafter.draft(step_cost, max(min(left, self._longest), 0), job.running)
        except Exception as error:
            _give_up(job, error)
            return []

    def _settle(self, seconds: float, steps_saved: float, share: float) -> None:
        self._seconds += (seconds - self._seconds) * min(share, 1)
        self._steps_saved += (steps_saved - self._steps_saved) * min(share, 1)

    def _best_of(self, drafts: dict[Job, list[int]]) -> dict[Job, list[int]]:
        def gain_a_token(job: Job) -> float:
            return job.drafter.gain / len(drafts[job]) if job.drafter else 0

        best, room = {}, self._room
        for job in sorted(drafts, key=gain_a_token, reverse=True):
            if room > 0:
                best[job] = drafts[job][:room]
                room -= len(drafts[job])
        return best


def _give_up(job: Job, error: Exception) -> None:
    """Whatever goes wrong in a drafter may cost speed, but not the request or the engine."""
    logger.warning("Drafting for a request failed with %s", type(error))
    job.drafter, job.has_failed = None, True
