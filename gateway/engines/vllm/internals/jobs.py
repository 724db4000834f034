"""What our schedulers add to vLLM's on every release. It runs in the engine's process."""

import time
from typing import Any

from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.request import Request

from gateway.drafting.batch import Batch, Job
from gateway.drafting.brief import BRIEF_KEY, MAX_DRAFT_TOKENS, read_brief
from gateway.drafting.memory import Memory, Prompt
from gateway.drafting.mixer import first_weights
from gateway.drafting.step_cost import StepCost
from gateway.drafting.vocabulary import Vocabulary
from gateway.prompt.mistral import mistral_tokenizer
from gateway.prompt.tokenizer import hugging_face_tokenizer

# A step's fixed cost in tokens, until steps of different sizes have been timed.
_ON_A_CPU, _ON_A_GPU = 12, 100


class JobScheduler(Scheduler):
    """Keeps a job for each request that may be drafted, and times the steps."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        reference: Any = self.structured_output_manager.tokenizer
        if mistral := getattr(reference, "transformers_tokenizer", None):
            tokenizer = mistral_tokenizer(mistral)
        else:
            tokenizer = hugging_face_tokenizer(reference, "")
        is_cpu = self.vllm_config.device_config.device_type == "cpu"
        self.batch = Batch(
            Memory(Vocabulary(tokenizer), first_weights()),
            StepCost(_ON_A_CPU if is_cpu else _ON_A_GPU),
            # vLLM keeps memory for the logits of one drafted token for each request it can run.
            room=max(self.max_num_running_reqs, MAX_DRAFT_TOKENS),
            longest=min(self.num_spec_tokens, MAX_DRAFT_TOKENS),
        )
        self.jobs: dict[Request, Job] = {}
        # When each step that has not ended was scheduled, by its `id`.
        self.unfinished_steps: dict[int, float] = {}
        self._last_end = 0.0

    def give_drafts(self, requests: list[Request]) -> None:
        """For those with a job that are past their prompts."""
        raise NotImplementedError

    def may_draft(self, params: Any) -> bool:
        # Drafts vary with the load, so a seed would not repeat.
        return params.seed is None or params.temperature == 0

    def add_request(self, request: Request) -> None:
        super().add_request(request)
        params = request.sampling_params
        text = params and params.extra_args and params.extra_args.get(BRIEF_KEY)
        if not (text and request.prompt_token_ids and self.may_draft(params)) or request.resumable:
            return
        if not (brief := read_brief(text)):
            return
        scope = request.cache_salt, request.lora_request and request.lora_request.lora_name
        prompt = Prompt(request.prompt_token_ids, scope, request.block_hashes, self.hash_block_size)
        self.jobs[request] = Job(brief, prompt, request.output_token_ids, request.max_tokens)

    def schedule(self, *arguments: Any, **options: Any) -> SchedulerOutput:
        if self.jobs:
            self.give_drafts([r for r in self.running if r in self.jobs and not r.is_prefill_chunk])
        step = super().schedule(*arguments, **options)
        self.unfinished_steps[id(step)] = time.perf_counter()
        return step

    def update_from_output(self, scheduler_output: SchedulerOutput, *arguments: Any) -> Any:
        step, now = scheduler_output, time.perf_counter()
        # Where steps overlap, one that was scheduled early still starts when the last has ended.
        seconds = now - max(self.unfinished_steps.pop(id(step), now), self._last_end)
        self._last_end = now
        drafted = sum(map(len, step.scheduled_spec_decode_tokens.values()))
        tokens = step.total_num_scheduled_tokens
        # The tokens of a prompt cost less than drafted ones.
        if tokens and tokens == drafted + len(step.num_scheduled_tokens):
            self.batch.cost.observe(tokens, seconds, drafted > 0)
        return super().update_from_output(step, *arguments)

    def _free_request(self, request: Request, *arguments: Any, **options: Any) -> Any:
        if job := self.jobs.pop(request, None):
            self.batch.finish(job)
        return super()._free_request(request, *arguments, **options)
