"""A vLLM plugin that makes any weights recite a given reply. It runs in vLLM 0.36's workers.

A request picks its reply by its `max_tokens`, which every server hands on unchanged.
"""

import json
import os
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

FIRST_REPLY = 4096
REPLIES_VARIABLE = "RECITAL_REPLIES"
_BIAS = 1000


def install(folder: Path, replies: list[list[int]]) -> dict[str, str]:
    """Returns the environment in which a vLLM finds the plugin."""
    (record := folder / "prompter-0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: prompter\nVersion: 0\n")
    entry = f"[vllm.general_plugins]\nprompter = {__name__}:register\n"
    (record / "entry_points.txt").write_text(entry)
    (file := folder / "replies.json").write_text(json.dumps(replies))
    path = [str(folder), str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    return {"PYTHONPATH": os.pathsep.join(path), REPLIES_VARIABLE: str(file)}


def register() -> None:
    import torch
    from vllm.utils.torch_utils import async_tensor_h2d
    from vllm.v1.worker.gpu.model_runner import GPUModelRunner

    replies = json.loads(Path(os.environ[REPLIES_VARIABLE]).read_text())
    starts = dict(enumerate(accumulate(map(len, replies[:-1]), initial=0), FIRST_REPLY))
    load, add, sample = (
        getattr(GPUModelRunner, n) for n in ("load_model", "add_requests", "sample")
    )

    def load_model(runner: Any, *arguments: Any, **options: Any) -> None:
        load(runner, *arguments, **options)
        runner.script = torch.tensor(list(chain(*replies)), device=runner.device)
        # For each request, the way from a position to its next token in the script, and the bias.
        runner.cues = runner.script.new_zeros(runner.max_num_reqs, 2)

    def add_requests(runner: Any, step: Any) -> None:
        add(runner, step)
        rows = []
        for new in step.scheduled_new_reqs:
            start = starts.get(new.sampling_params.max_tokens)
            cue = (0, 0) if start is None else (start - new.prompt_len + 1, _BIAS)
            rows.append([runner.req_states.req_id_to_index[new.req_id], *cue])
        if rows:
            table = async_tensor_h2d(rows, device=runner.device, dtype=torch.int64)
            runner.cues[table[:, 0]] = table[:, 1:]

    def prompted_sample(runner: Any, hidden: Any, batch: Any, grammar: Any) -> Any:
        def prompted_logits(states: Any) -> Any:
            logits, cues = compute(states), runner.cues[batch.expanded_idx_mapping]
            places = cues[:, :1] + batch.positions[batch.logits_indices, None]
            tokens = runner.script[places.clamp_(0, len(runner.script) - 1)]
            return logits.scatter_add_(1, tokens, cues[:, 1:].to(logits.dtype))

        compute = runner.model_state.compute_sample_logits
        runner.model_state.compute_sample_logits = prompted_logits
        try:
            return sample(runner, hidden, batch, grammar)
        finally:
            runner.model_state.compute_sample_logits = compute

    hooks = {"load_model": load_model, "add_requests": add_requests, "sample": prompted_sample}
    for name, hook in hooks.items():
        setattr(GPUModelRunner, name, hook)
