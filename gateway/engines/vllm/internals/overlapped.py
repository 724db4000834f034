"""Drafts on vLLM 0.36, which schedules a step while the last one runs.

It runs in the engine's process. A draft made meanwhile is for the likeliest outcome of the running
step. If all requests gain much from drafts, the scheduler waits for the outcome instead.
"""

from copy import copy
from statistics import fmean
from typing import Any

import numpy as np
import torch
from vllm.v1.core.sched.async_scheduler import AsyncScheduler
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.outputs import DraftTokenIds
from vllm.v1.request import Request

from gateway.engines.vllm.internals.jobs import JobScheduler
from gateway.engines.vllm.internals.method import WORKER, obstacle
from gateway.engines.vllm.plugin import METHOD

# So many more tokens a step are worth the time for which the device then idles.
_WORTH_WAITING = 0.5
_EMPTY = -1


class Scheduler(JobScheduler, AsyncScheduler):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        speculation: Any = self.vllm_config.speculative_config
        # In a plain `vllm serve`, nothing of ours has looked at the flags yet.
        if not (speculation and self.parallel_config.worker_extension_cls):
            raise ValueError(f"This needs --speculative-config and --worker-extension-cls {WORKER}")
        if reason := obstacle(self.vllm_config):
            raise ValueError(f"callgate cannot draft here: {reason}.")
        # The operator's own speculator, which drafts for every request.
        self._has_head = speculation.custom_method != METHOD
        # How many of its tokens have lately been right, and whom it drafts in each unfinished step.
        self._head_pace = float(self.num_spec_tokens)
        self._left_to_head: dict[int, list[str]] = {}
        if not self._has_head:
            # No request gets slots for drafts, unless we give it a draft.
            self.dynamic_sd_lookup = [0] * (self.max_num_running_reqs + 1)
        # The manager spaces its masks for the longest draft, and then fills them one by one.
        masks = self.structured_output_manager
        self._undrafted_masks = copy(masks)
        self._undrafted_masks.vllm_config = copy(self.vllm_config)
        self._undrafted_masks.vllm_config.speculative_config = None
        rows = self.max_num_running_reqs * (self.num_spec_tokens + 1)
        words = -(-self.vllm_config.model_config.get_vocab_size() // 32)
        # Rows that are never filled then take no memory.
        masks._grammar_bitmask = torch.empty(rows, words, dtype=torch.int32)

    def should_schedule(self) -> bool:
        return not (self.unfinished_steps and self._is_worth_waiting()) and bool(
            super().should_schedule()  # type: ignore[misc]
        )

    def give_drafts(self, requests: list[Request]) -> None:
        for request in requests:
            if not request.num_output_placeholders:
                self.jobs[request].running = None
            if not self._has_head:
                request.spec_token_ids = []
        drafts = self.batch.drafts([self.jobs[r] for r in requests], len(self.running))
        for request in requests:
            job = self.jobs[request]
            if not (draft := drafts.get(job)):
                continue
            if job.running is None:
                trim = self.structured_output_manager.trim_spec_tokens  # type: ignore[attr-defined]
                draft = trim(request, draft)
            if self._has_head:
                # It must fill the head's slots, so that the batch keeps its shape and its graph.
                draft = draft[: (slots := len(request.spec_token_ids))]
                is_blind = _EMPTY in (job.running or ())
                if is_blind or len(draft) < slots or not job.drafter:
                    continue
                if job.drafter.expected <= self._bar(slots):
                    continue
            request.spec_token_ids = draft

    def update_draft_token_ids(self, draft_token_ids: DraftTokenIds) -> None:
        """The engine calls this only under `--no-async-scheduling`."""
        if self._has_head:
            super().update_draft_token_ids(draft_token_ids)

    def update_draft_token_ids_in_output(
        self, draft_token_ids: DraftTokenIds, scheduler_output: SchedulerOutput
    ) -> None:
        """The masks must follow our drafts, and not the speculator's that they replaced."""
        drafts = scheduler_output.scheduled_spec_decode_tokens
        ours = {id: draft for id, draft in drafts.items() if draft[0] != _EMPTY}
        super().update_draft_token_ids_in_output(draft_token_ids, scheduler_output)
        drafts.update(ours)

    def get_grammar_bitmask(self, scheduler_output: SchedulerOutput) -> Any:
        """Only the rows in use. All 33 of each request would be megabytes to copy in each step."""
        drafts, masks = (
            scheduler_output.scheduled_spec_decode_tokens,
            self.structured_output_manager,
        )
        self.structured_output_manager = masks if drafts else self._undrafted_masks
        try:
            output = super().get_grammar_bitmask(scheduler_output)
        finally:
            self.structured_output_manager = masks
        if output and drafts:
            counts = [1 + len(drafts.get(id, ())) for id in output.structured_output_request_ids]
            is_used = np.arange(self.num_spec_tokens + 1) < np.array(counts)[:, None]
            output.grammar_bitmask = output.grammar_bitmask[is_used.ravel()]
        return output

    def update_from_output(self, scheduler_output: SchedulerOutput, *arguments: Any) -> Any:
        if ids := self._left_to_head.pop(id(scheduler_output), None):
            sampled = dict(zip(arguments[0].req_ids, arguments[0].sampled_token_ids, strict=False))
            pace = fmean(len(sampled.get(one, ())) for one in ids) - 1
            self._head_pace += (pace - self._head_pace) / 20
        return super().update_from_output(scheduler_output, *arguments)

    def _update_after_schedule(self, scheduler_output: SchedulerOutput) -> None:
        super()._update_after_schedule(scheduler_output)
        drafts = scheduler_output.scheduled_spec_decode_tokens
        for request, job in self.jobs.items():
            if request.request_id in scheduler_output.num_scheduled_tokens:
                job.running = drafts.get(request.request_id, [])
        if self._has_head and self.jobs:
            ids = [one for one, draft in drafts.items() if draft[0] == _EMPTY]
            self._left_to_head[id(scheduler_output)] = ids

    def _bar(self, slots: int) -> float:
        """A head is at its best where we are, so its mean alone would be too low a bar."""
        return (self._head_pace + slots) / 2

    def _is_worth_waiting(self) -> bool:
        """Never while a request is undrafted, or a prompt is to be read."""
        if not self.running or not len(self.running) == len(self.jobs) == len(self.requests):
            return False
        if any(r.is_prefill_chunk for r in self.running) or not self.batch.pays(len(self.jobs)):
            return False
        jobs = self.jobs.values()
        pace = fmean(job.drafter.pace if job.drafter else not job.has_failed for job in jobs)
        if not self._has_head:
            return pace > _WORTH_WAITING
        # A draft of ours can follow one of ours, but not one of the head's, which we never see.
        bar = max(self._head_pace + _WORTH_WAITING, self._bar(self.num_spec_tokens))
        return pace > bar and any(_EMPTY in (job.running or ()) for job in jobs)
