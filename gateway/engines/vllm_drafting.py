"""Turning drafting on in vLLM, through its extension points."""

from copy import copy
from functools import partial
from typing import Any, get_args

from vllm import AsyncEngineArgs
from vllm.config.speculative import SpeculativeMethod

from gateway.drafting.drafter import MAX_DRAFT_TOKENS
from gateway.engines.protocol import Sampling

BRIEF_KEY = "callgate_brief"

_PROPOSER = f"{__name__}.Proposer"
_METHOD = "custom_class"
# Each of these takes the place of a hook that drafting needs, or cannot be combined with it.
_EXCLUSIVE_FLAGS = (
    *("speculative_config", "spec_method", "spec_model", "scheduler_cls", "worker_cls"),
    *("worker_extension_cls", "async_scheduling", "logits_processors", "watermark_config"),
)


def obstacle(args: AsyncEngineArgs) -> str | None:
    """Why this engine cannot draft, if it cannot."""
    if _METHOD not in get_args(SpeculativeMethod):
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
        "method": _METHOD,
        "model": _PROPOSER,
        "num_speculative_tokens": MAX_DRAFT_TOKENS,
        # Tells vLLM that drafts vary in length, so that it pads no batch to the longest.
        "num_speculative_tokens_per_batch_size": [(1, 1_000_000, MAX_DRAFT_TOKENS)],
    }
    args.scheduler_cls = "gateway.engines.vllm_scheduler.DraftingScheduler"
    args.worker_extension_cls = f"{__name__}.Worker"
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


class Worker:
    """vLLM mixes this into its workers."""

    def prepare_for_drafts(self: Any) -> None:
        runner = self.model_runner
        _restore_logits_processors(runner)
        runner.rejection_sampler = partial(_sample, runner.sampler, runner.rejection_sampler)
        if runner.device.type == "cpu":
            from vllm.triton_utils.dispatcher import register_kernels

            register_kernels({"vllm.v1.sample.rejection_sampler.expand_kernel": _expand})


def _restore_logits_processors(runner: Any) -> None:
    """vLLM drops `logit_bias` and `min_p` when it may draft. They do hold without a draft."""
    from vllm.v1.sample.logits_processor import LogitBiasLogitsProcessor, MinPLogitsProcessor

    arguments = (runner.vllm_config, runner.device, runner.device.type == "cuda")
    processors = runner.input_batch.logitsprocs
    processors.non_argmax_invariant.append(LogitBiasLogitsProcessor(*arguments))
    processors.argmax_invariant.append(MinPLogitsProcessor(*arguments))


def _sample(plain: Any, verifying: Any, drafts: Any, odds: Any, logits: Any, settings: Any) -> Any:
    """vLLM verifies even a step that has no drafts, which takes time and can kill the engine."""
    if drafts.max_spec_len == 0:
        return plain(logits=logits, sampling_metadata=settings)
    return verifying(drafts, odds, logits, settings)


def _expand(
    output: Any, values: Any, ends: Any, old: int, new: int, *_: object, **__: object
) -> None:
    """Gives each drafted token its request's temperature, `top_k` or `top_p`.

    vLLM's CPU version writes to a copy of `output`, so drafts would be verified at random.
    """
    counts = ends.diff(prepend=ends.new_zeros(1))
    output.copy_(values.masked_fill(values == old, new).repeat_interleave(counts))
