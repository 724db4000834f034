"""vLLM's scheduler with our drafts. It runs in the engine's process."""

import time
from typing import Any
from weakref import WeakKeyDictionary

from vllm.logger import init_logger
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.outputs import DraftTokenIds
from vllm.v1.request import Request

from gateway.drafting.brief import Brief
from gateway.drafting.drafter import MAX_DRAFT_TOKENS, Drafter
from gateway.drafting.step_cost import StepCost
from gateway.engines.vllm.drafting import BRIEF_KEY
from gateway.prompt.mistral import mistral_tokenizer
from gateway.prompt.tokenizer import hugging_face_tokenizer

# Under vLLM's name, since only that is logged in its processes.
logger = init_logger(f"vllm.{__name__}")

# The share of a step's fixed time that may go into drafting for the next.
_PATIENCE = 0.5


class DraftingScheduler(Scheduler):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # Under data parallelism vLLM drops this, and would pad steps with drafts that are none.
        self.dynamic_sd_lookup = [MAX_DRAFT_TOKENS] * (self.max_num_running_reqs + 1)
        reference: Any = self.structured_output_manager.tokenizer
        if mistral := getattr(reference, "transformers_tokenizer", None):
            self._tokenizer = mistral_tokenizer(mistral)
        else:
            self._tokenizer = hugging_face_tokenizer(reference, "")
        self._drafters: WeakKeyDictionary[Request, Drafter | None] = WeakKeyDictionary()
        self._cost = StepCost()
        self._step_started = 0.0
        # None if the step reads a prompt, whose tokens cost less than drafted ones.
        self._step_tokens: int | None = None

    def schedule(self, *arguments: Any, **options: Any) -> SchedulerOutput:
        step = super().schedule(*arguments, **options)
        drafted = sum(map(len, step.scheduled_spec_decode_tokens.values()))
        tokens = step.total_num_scheduled_tokens
        self._step_tokens = tokens if tokens == drafted + len(step.num_scheduled_tokens) else None
        self._step_started = time.perf_counter()
        return step

    def update_draft_token_ids(self, draft_token_ids: DraftTokenIds) -> None:
        now = time.perf_counter()
        if self._step_tokens:
            self._cost.observe(self._step_tokens, now - self._step_started)
        deadline = now + max(_PATIENCE * self._cost.fixed_seconds, 0.005)
        requests = [request for request in self.running if not request.is_prefill_chunk]
        # vLLM keeps memory for the logits of one drafted token for each request that it can run.
        room = max(self.max_num_running_reqs, MAX_DRAFT_TOKENS)
        ids, drafts = [], []
        for request in requests:
            if not room or time.perf_counter() > deadline:
                break
            draft = self._draft(request, self._cost.in_tokens / len(requests), room)
            room -= len(draft)
            ids.append(request.request_id)
            drafts.append(draft)
        # It cuts each draft where the grammar would.
        super().update_draft_token_ids(DraftTokenIds(ids, drafts))

    def _draft(self, request: Request, step_cost: float, room: int) -> list[int]:
        try:
            if request not in self._drafters:
                self._drafters[request] = self._new_drafter(request)
            if (drafter := self._drafters[request]) is None:
                return []
            drafter.follow(request.output_token_ids[drafter.followed :])
            left = request.max_tokens - drafter.followed - 1
            return drafter.draft(step_cost, min(room, left, MAX_DRAFT_TOKENS))
        # Whatever goes wrong here may cost speed, but not the request or the engine.
        except Exception as error:
            logger.warning("Drafting for %s failed with %s", request.request_id, type(error))
            self._drafters[request] = None
            return []

    def _new_drafter(self, request: Request) -> Drafter | None:
        extra = request.sampling_params and request.sampling_params.extra_args
        if not extra or not request.prompt_token_ids:
            return None
        return Drafter(Brief(**extra[BRIEF_KEY]), request.prompt_token_ids, self._tokenizer)
