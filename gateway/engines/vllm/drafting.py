"""Turning drafting on in vLLM, unless that would cost the engine one of its fast paths."""

from copy import deepcopy
from typing import Any

from vllm import AsyncEngineArgs
from vllm.usage.usage_lib import UsageContext

from gateway.drafting.brief import MAX_DRAFT_TOKENS
from gateway.engines.vllm import internals
from gateway.engines.vllm.plugin import METHOD

# vLLM sizes its batches by this, so it must be what `vllm serve` passes.
USAGE_CONTEXT = UsageContext.OPENAI_API_SERVER

_STEPWISE = f"{internals.__name__}.stepwise"
MENDER = f"{internals.__name__}.mending.Worker"
_ANY_BATCH = 1_000_000
# Each of these takes the place of a hook that drafting needs, or cannot be combined with it.
_EXCLUSIVE_FLAGS = (
    *("scheduler_cls", "worker_cls", "worker_extension_cls"),
    *("logits_processors", "watermark_config"),
)


class Obstacle(Exception):
    """Why this engine cannot draft."""


def engine_config(args: AsyncEngineArgs, *, is_local: bool = True) -> Any:
    """Undrafted. Only the workers of a local engine are sure to have callgate."""
    # Making one changes the parts that it shares with the arguments.
    config = deepcopy(args).create_engine_config(USAGE_CONTEXT)
    if is_local and internals.RELEASE == internals.STEPWISE_RELEASE and _is_cpu(config):
        parallel = config.parallel_config
        parallel.worker_extension_cls = parallel.worker_extension_cls or MENDER
    return config


def drafting_config(args: AsyncEngineArgs, plain: Any) -> Any:
    """`plain` is what `vllm serve` would make of the same arguments."""
    _check(args, plain)
    args = deepcopy(args)
    if internals.RELEASE == internals.STEPWISE_RELEASE:
        _draft_stepwise(args, plain)
    else:
        _draft_overlapped(args, plain)
    try:
        config = args.create_engine_config(USAGE_CONTEXT)
    except (ValueError, NotImplementedError) as error:
        raise Obstacle(f"vLLM refuses it: {error}") from error
    ours = fast_paths(config)
    for name, value in fast_paths(plain).items():
        if ours[name] != value:
            raise Obstacle(f"it would change vLLM's {name}")
    return config


def is_stepwise(speculative_config: Any) -> bool:
    return speculative_config is not None and speculative_config.model == f"{_STEPWISE}.Proposer"


def fast_paths(config: Any) -> dict[str, Any]:
    compilation, scheduler = config.compilation_config, config.scheduler_config
    paths = {
        "asynchronous scheduling": bool(scheduler.async_scheduling),
        "batch sizes": (scheduler.max_num_seqs, scheduler.max_num_batched_tokens),
        "prefix caching": config.cache_config.enable_prefix_caching,
        "CUDA graph mode": compilation.cudagraph_mode,
    }
    if internals.RELEASE == internals.OVERLAPPED_RELEASE and compilation.cudagraph_mode:
        from gateway.engines.vllm.internals.method import undrafted_graphs

        paths["full CUDA graphs for plain decoding"] = undrafted_graphs(config)
    return paths


def _is_cpu(config: Any) -> bool:
    return bool(config.device_config.device_type == "cpu")


def _check(args: AsyncEngineArgs, plain: Any) -> None:
    if internals.RELEASE == internals.STEPWISE_RELEASE and not _is_cpu(plain):
        raise Obstacle(f"on a GPU, drafts need vLLM {internals.OVERLAPPED_RELEASE}")
    if internals.RELEASE not in (internals.STEPWISE_RELEASE, internals.OVERLAPPED_RELEASE):
        raise Obstacle(f"drafts need vLLM {internals.OVERLAPPED_RELEASE}")
    for name in _EXCLUSIVE_FLAGS:
        if getattr(args, name, None) not in (None, False, "", "auto", []):
            raise Obstacle(f"--{name.replace('_', '-')} is given")


def _draft_stepwise(args: AsyncEngineArgs, plain: Any) -> None:
    if plain.speculative_config:
        raise Obstacle("the engine has a speculator of its own")
    if args.pipeline_parallel_size > 1:
        raise Obstacle("pipeline parallelism")
    model = plain.model_config
    if model.is_hybrid or model.is_attention_free or model.is_diffusion:
        raise Obstacle("the model's state cannot be rolled back cheaply")
    longest = _longest_draft(plain)
    args.speculative_config = {
        "method": "custom_class",
        "model": f"{_STEPWISE}.Proposer",
        "num_speculative_tokens": longest,
        # Tells vLLM that drafts vary in length, so that it pads no batch to the longest.
        "num_speculative_tokens_per_batch_size": [(1, _ANY_BATCH, longest)],
    }
    args.scheduler_cls = f"{_STEPWISE}.Scheduler"
    args.worker_extension_cls = MENDER


def _draft_overlapped(args: AsyncEngineArgs, plain: Any) -> None:
    from gateway.engines.vllm.internals.method import SCHEDULER, WORKER, obstacle

    if reason := obstacle(plain):
        raise Obstacle(reason)
    if not plain.speculative_config:
        longest = _longest_draft(plain)
        args.speculative_config = {
            "method": METHOD,
            "num_speculative_tokens": longest,
            # vLLM has full graphs only for the lengths named here, so 0 must be among them.
            "num_speculative_tokens_per_batch_size": [(1, 1, longest), (2, _ANY_BATCH, 0)],
        }
        # Or vLLM would derive other sizes from the drafts' length.
        sizes = "decode_cudagraph_capture_request_sizes"
        setattr(args.compilation_config, sizes, getattr(plain.compilation_config, sizes))
    args.scheduler_cls, args.worker_extension_cls = SCHEDULER, WORKER


def _longest_draft(plain: Any) -> int:
    longest, scheduler = MAX_DRAFT_TOKENS, plain.scheduler_config
    if plain.lora_config:
        # vLLM wants room in one step for every request's longest draft.
        longest = min(longest, scheduler.max_num_batched_tokens // scheduler.max_num_seqs - 1)
    if longest < 1:
        raise Obstacle("with LoRA, --max-num-batched-tokens must be twice --max-num-seqs")
    return longest
