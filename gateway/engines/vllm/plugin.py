"""Registers our speculative method. Every vLLM process beside callgate loads it, so it is light."""

from gateway.engines.vllm import internals

METHOD = "callgate"


def register() -> None:
    if internals.RELEASE != internals.OVERLAPPED_RELEASE:
        return
    from vllm.v1.worker.gpu.spec_decode.speculator_config import register_speculative_method

    register_speculative_method(METHOD, f"{internals.__name__}.method.Method")
