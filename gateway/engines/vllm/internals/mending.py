"""Mends what the worker of vLLM 0.32's CPU build gets wrong. It runs in the engine's process."""

from functools import partial
from typing import Any


class Worker:
    """vLLM mixes this into its workers."""

    def mend(self: Any, drafts: bool) -> None:
        from vllm.v1.sample import rejection_sampler

        runner = self.model_runner
        runner._bookkeeping_sync = partial(_keep_books, runner, runner._bookkeeping_sync)
        if drafts:
            _restore_logits_processors(runner)
            runner.rejection_sampler = partial(_sample, runner.sampler, runner.rejection_sampler)
            rejection_sampler._expand = _expand


def _keep_books(runner: Any, keep_books: Any, *arguments: Any, **options: Any) -> Any:
    """vLLM rewinds a seeded request's generator after each chunk of its prompt but the last.

    A CPU's generator cannot be rewound, and the engine would die. It is seeded again instead.
    """
    batch = runner.input_batch
    generators, batch.generators = batch.generators, {}
    for number, generator in generators.items():
        if runner.discard_request_mask.np[number]:
            generator.manual_seed(generator.initial_seed())
    try:
        return keep_books(*arguments, **options)
    finally:
        batch.generators = generators


def _restore_logits_processors(runner: Any) -> None:
    """vLLM drops `logit_bias` and `min_p` when it may draft. They do hold without a draft."""
    from vllm.v1.sample.logits_processor import LogitBiasLogitsProcessor, MinPLogitsProcessor

    arguments = (runner.vllm_config, runner.device, False)
    processors = runner.input_batch.logitsprocs
    processors.non_argmax_invariant.append(LogitBiasLogitsProcessor(*arguments))
    processors.argmax_invariant.append(MinPLogitsProcessor(*arguments))


def _sample(plain: Any, verifying: Any, drafts: Any, odds: Any, logits: Any, settings: Any) -> Any:
    """vLLM verifies even a step that has no drafts, which takes time and can kill the engine."""
    if drafts.max_spec_len == 0:
        return plain(logits=logits, sampling_metadata=settings)
    return verifying(drafts, odds, logits, settings)


def _expand(output: Any, values: Any, ends: Any, old: int, new: int) -> None:
    """Gives each drafted token its request's temperature, `top_k` or `top_p`.

    vLLM's CPU version writes to a copy of `output`, so drafts would be verified at random.
    """
    counts = ends.diff(prepend=ends.new_zeros(1))
    output.copy_(values.masked_fill(values == old, new).repeat_interleave(counts))
