"""Turning drafting on in vLLM, through its extension points."""

from copy import copy
from typing import Any

from vllm import AsyncEngineArgs

from gateway.drafting.drafter import MAX_DRAFT_TOKENS
from gateway.engines.protocol import Sampling
from gateway.engines.vllm import internals

BRIEF_KEY = "callgate_brief"

_PROPOSER = f"{__name__}.Proposer"
# Each of these takes the place of a hook that drafting needs, or cannot be combined with it.
_EXCLUSIVE_FLAGS = (
    *("speculative_config", "spec_method", "spec_model", "scheduler_cls", "worker_cls"),
    *("worker_extension_cls", "async_scheduling", "logits_processors", "watermark_config"),
)


def obstacle(args: AsyncEngineArgs) -> str | None:
    """Why this engine cannot draft, if it cannot."""
    if not internals.IS_CORE_KNOWN:
        return "this vLLM has no hook for it"
    for name in _EXCLUSIVE_FLAGS:
        if getattr(args, name) not in (None, False, "", "auto", []):
            return f"--{name.replace('_', '-')} is given"
    if args.pipeline_parallel_size > 1:
        return "pipeline parallelism"
    model = args.create_model_config()
    if model.is_hybrid or model.is_attention_free or model.is_diffusion:
        return "the model's state cannot be rolled back cheaply"
    if hasattr(model.hf_config, "speculators_config"):
        return "the checkpoint has a speculator"
    return None


def with_drafting(args: AsyncEngineArgs) -> AsyncEngineArgs:
    args = copy(args)
    args.speculative_config = {
        "method": "custom_class",
        "model": _PROPOSER,
        "num_speculative_tokens": MAX_DRAFT_TOKENS,
        # Tells vLLM that drafts vary in length, so that it pads no batch to the longest.
        "num_speculative_tokens_per_batch_size": [(1, 1_000_000, MAX_DRAFT_TOKENS)],
    }
    args.scheduler_cls = f"{internals.__name__}.scheduler.DraftingScheduler"
    args.worker_extension_cls = f"{internals.__name__}.worker.Worker"
    return args


def is_ours(speculative_config: Any) -> bool:
    return speculative_config is not None and speculative_config.model == _PROPOSER


def extra_args(sampling: Sampling) -> dict[str, Any] | None:
    """Without them, a request is not drafted."""
    # vLLM verifies drafts without these two. And drafts vary with load, so a seed would not repeat.
    is_seeded = sampling.seed is not None and sampling.temperature > 0
    if sampling.brief is None or sampling.logit_bias or sampling.min_p or is_seeded:
        return None
    return {BRIEF_KEY: vars(sampling.brief)}


class Proposer:
    """Makes vLLM verify drafts. It sees only tokens, so the scheduler makes them."""

    def __init__(self, vllm_config: object) -> None:
        pass

    def load_model(self, model: object) -> None:
        pass

    def propose(self, sampled: list[list[int]], *_: object, **__: object) -> list[list[int]]:
        return [[] for _ in sampled]
