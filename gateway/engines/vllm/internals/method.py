"""Our speculative method, as vLLM 0.36's configuration sees it."""

from typing import Any

from vllm.config.compilation import (  # type: ignore[attr-defined]
    decode_cudagraph_capture_max_tokens,
    decode_cudagraph_capture_shapes,
)
from vllm.v1.worker.gpu.spec_decode.speculator_config import SpeculatorConfig

SCHEDULER, WORKER = f"{__package__}.overlapped.Scheduler", f"{__package__}.runner.Worker"
# A head's drafts can be replaced only if nothing but their tokens counts.
_PLAIN_VERIFYING = {
    "draft_sample_method": "greedy",
    "rejection_sample_method": "standard",
    "enable_adaptive_verification": False,
    "prefill_context_kv_only": False,
    "prefill_skip_draft_verification": False,
}


class Method(SpeculatorConfig):  # type: ignore[misc]
    speculator_class = f"{__package__}.runner.Speculator"


def obstacle(config: Any) -> str | None:
    """Why an engine with this configuration cannot take our drafts, if it cannot."""
    parallel, model, head = config.parallel_config, config.model_config, config.speculative_config
    for name, value in _PLAIN_VERIFYING.items() if head else ():
        if getattr(head, name) != value:
            return f"the speculator's {name} is {getattr(head, name)}"
    reasons = {
        "the speculator makes no drafts": head and not head.speculator_config.proposes_draft_tokens,
        "pipeline parallelism": parallel.pipeline_parallel_size > 1,
        "context parallelism": parallel.prefill_context_parallel_size > 1,
        # Its ranks step together, and vLLM then gives every request a draft's slots.
        "data parallelism on a MoE model": (parallel.data_parallel_size > 1 and model.is_moe),
        "each rank has a scheduler": parallel.distributed_executor_backend == "external_launcher",
        "sampling is sharded": parallel.enable_batch_sharded_sampling,
        "a diffusion model": model.is_diffusion,
        # With any drafts on, vLLM's CPU runner resumes a preempted request from a wrong state,
        # so this case cannot be tested.
        "the model has recurrent layers": model.is_hybrid or model.is_attention_free,
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def undrafted_graphs(config: Any) -> list[int]:
    """The numbers of requests for which a step of one token each has a full graph."""
    shapes = decode_cudagraph_capture_shapes(
        config.compilation_config.decode_cudagraph_capture_request_sizes or [],
        config.get_decode_cudagraph_query_lens(config.uniform_decode_query_len),
        decode_cudagraph_capture_max_tokens(config.compilation_config),
    )
    return [requests for requests, tokens in shapes if tokens == 1]
