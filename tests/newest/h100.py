"""What an H100 would be configured with, by `vllm serve` and by callgate. It writes that to a file.

python -m tests.newest.h100 FILE JSON, where the JSON has the flags of each case.
"""

import json
import sys
from pathlib import Path
from unittest.mock import MagicMock

import torch


def fake_the_platform():
    kernels = ("_C", "_C_stable_libtorch", "_moe_C_stable_libtorch")
    for name in (*kernels, "vllm_flash_attn._vllm_fa2_C", "vllm_flash_attn._vllm_fa3_C"):
        sys.modules[f"vllm.{name}"] = MagicMock()
    for name in ("block_fp8", "fp8"):
        setattr(torch.ops._C, f"cutlass_scaled_mm_supports_{name}", lambda _: True)

    import vllm.platforms
    from vllm.platforms.cuda import NonNvmlCudaPlatform
    from vllm.platforms.interface import DeviceCapability

    class H100(NonNvmlCudaPlatform):
        get_device_capability = classmethod(lambda *_, **__: DeviceCapability(9, 0))
        get_device_name = classmethod(lambda *_, **__: "NVIDIA H100 80GB HBM3")
        get_device_total_memory = classmethod(lambda *_, **__: 80 * 2**30)
        device_count = classmethod(lambda *_: 8)

    vllm.platforms.current_platform = H100()
    from vllm.model_executor.models import registry

    # Another process would not have the fake.
    registry._run_in_subprocess = lambda work: work()


def summary(config):
    compilation, scheduler = config.compilation_config, config.scheduler_config
    widths = config.get_decode_cudagraph_query_lens(config.uniform_decode_query_len)
    return {
        "device": config.device_config.device_type,
        "async": scheduler.async_scheduling,
        "graph mode": compilation.cudagraph_mode.name,
        "graph sizes": compilation.decode_cudagraph_capture_request_sizes,
        "widest plain decode": widths.get(1),
        "compilation": int(compilation.mode),
        "batches": [scheduler.max_num_seqs, scheduler.max_num_batched_tokens],
        "prefix caching": config.cache_config.enable_prefix_caching,
        "worker": config.parallel_config.worker_cls,
    }


def compare(flags):
    from vllm import AsyncEngineArgs
    from vllm.usage.usage_lib import UsageContext
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    from gateway.cli.serve import parse_serve_arguments

    args = AsyncEngineArgs.add_cli_args(FlexibleArgumentParser()).parse_args(["--model", *flags])
    theirs = AsyncEngineArgs.from_cli_args(args).create_engine_config(
        UsageContext.OPENAI_API_SERVER
    )
    create, args = parse_serve_arguments(flags)
    engine = create(args)
    return {
        "theirs": summary(theirs),
        "ours": summary(engine._config),
        "description": engine.description,
        "longest": engine._config.num_speculative_tokens,
    }


if __name__ == "__main__":
    fake_the_platform()
    results = {name: compare(flags) for name, flags in json.loads(sys.argv[2]).items()}
    Path(sys.argv[1]).write_text(json.dumps(results))
