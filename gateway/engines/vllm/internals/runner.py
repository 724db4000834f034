"""Bringing the scheduler's drafts and masks to vLLM 0.36's runner. It runs in each worker."""

from functools import partial
from typing import Any

import torch
from vllm.utils.torch_utils import async_tensor_h2d
from vllm.v1.worker.gpu import structured_outputs
from vllm.v1.worker.gpu.spec_decode.speculator import BaseSpeculator


class Worker:
    """vLLM mixes this into its workers."""

    def init_worker_extension(self: Any) -> None:
        runner = self.model_runner
        runner.update_requests = partial(_update_requests, runner, runner.update_requests)
        structured_outputs.StructuredOutputsWorker.apply_grammar_bitmask = _apply_masks  # type: ignore[assignment]


class Speculator(BaseSpeculator):
    """Makes vLLM verify drafts. To make any here, the worker would have to wait for its device."""

    def __init__(self, vllm_config: Any, device: torch.device) -> None:
        shape = vllm_config.scheduler_config.max_num_seqs, vllm_config.num_speculative_tokens
        self._nothing = torch.full(shape, -1, dtype=torch.int64, device=device)
        self._wanted_graphs = vllm_config.compilation_config.cudagraph_mode

    def init_cudagraph_manager(self, cudagraph_mode: Any) -> None:
        # Only now is it known what the attention backend can do.
        if self._wanted_graphs.has_full_cudagraphs() and not cudagraph_mode.has_full_cudagraphs():
            raise RuntimeError("With drafts, this attention backend has no full CUDA graphs.")

    def capture(self) -> None:
        pass

    def propose(self, input_batch: Any, *_: Any, **__: Any) -> torch.Tensor:
        return self._nothing[: input_batch.num_reqs]


@torch.inference_mode()
def _update_requests(runner: Any, update: Any, step: Any) -> None:
    """The runner reads only the lengths of a step's drafts, and takes their ids from the device."""
    update(step)
    states = runner.req_states
    width = states.draft_tokens.shape[1]
    rows = [
        [states.req_id_to_index[id], *draft, *[-1] * (width - len(draft))]
        for id, draft in step.scheduled_spec_decode_tokens.items()
        if draft and draft[0] != -1
    ]
    if rows:
        table = async_tensor_h2d(rows, device=runner.device, dtype=torch.int64)
        states.draft_tokens[table[:, 0]] = table[:, 1:]


def _apply_masks(self: Any, logits: Any, batch: Any, request_ids: list[str], masks: Any) -> None:
    """vLLM's kernel, on one mask for each position. vLLM's own warm-up sends all of a request's."""
    if not request_ids:
        return
    stride, drafted = self.mask_stride, batch.num_draft_tokens_per_req
    is_full = len(masks) == len(request_ids) * stride
    numbers = {id: number for number, id in enumerate(batch.req_ids)}
    places = [
        number * stride + position
        for number in map(numbers.__getitem__, request_ids)
        for position in range(stride if is_full else 1 if drafted is None else 1 + drafted[number])
    ]
    assert len(places) == len(masks)
    masks, size = self.grammar_bitmask.copy_to_uva(masks), logits.shape[-1]
    kernel: Any = structured_outputs._apply_grammar_bitmask_kernel
    kernel[lambda meta: (len(places), -(-size // meta["BLOCK_SIZE"]))](
        logits,
        logits.stride(0),
        self.logits_indices.copy_to_uva(places),
        batch.cu_num_logits,
        masks,
        masks.stride(0),
        size,
        MASK_STRIDE=stride,
    )
