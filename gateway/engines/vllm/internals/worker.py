"""Mends what vLLM's worker gets wrong when it may draft. It runs in the engine's process."""

from functools import partial
from typing import Any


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
