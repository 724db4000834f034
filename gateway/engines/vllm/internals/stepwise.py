"""Drafts on vLLM 0.32's CPU build, whose steps do not overlap. It runs in the engine's process."""

from typing import Any

from vllm.v1.outputs import DraftTokenIds
from vllm.v1.request import Request

from gateway.engines.vllm.internals.jobs import JobScheduler


class Scheduler(JobScheduler):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # Under data parallelism vLLM drops this, and would pad steps with drafts that are none.
        self.dynamic_sd_lookup = [self.num_spec_tokens] * (self.max_num_running_reqs + 1)

    def may_draft(self, params: Any) -> bool:
        # This release verifies drafts without these two.
        return super().may_draft(params) and not (params.logit_bias or params.min_p)

    def give_drafts(self, requests: list[Request]) -> None:
        jobs = [self.jobs[request] for request in requests]
        drafts = self.batch.drafts(jobs, len(self.running))
        ids = [request.request_id for request in requests]
        # It cuts each draft where the grammar would.
        self.update_draft_token_ids(DraftTokenIds(ids, [drafts.get(job, []) for job in jobs]))


class Proposer:
    """Makes vLLM verify drafts. It sees only tokens, so the scheduler makes them."""

    def __init__(self, vllm_config: object) -> None:
        pass

    def load_model(self, model: object) -> None:
        pass

    def propose(self, sampled: list[list[int]], *_: object, **__: object) -> list[list[int]]:
        return [[] for _ in sampled]
