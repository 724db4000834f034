"""A prompt with images, as vLLM's engine takes it. vLLM's own processor expands them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from vllm.config import ModelConfig
from vllm.inputs import TokensPrompt
from vllm.multimodal import MULTIMODAL_REGISTRY
from vllm.v1.engine.async_llm import AsyncLLM

from gateway.engines.protocol import Sampling
from gateway.images.decoding import decode

_DECODERS = ThreadPoolExecutor(8, "images")
# A small file can decode to gigabytes, so only a few requests hold their pixels at a time.
_holding_pixels = asyncio.Semaphore(4)


def max_images(model: ModelConfig) -> int:
    if not model.supports_multimodal_inputs:
        return 0
    return int(MULTIMODAL_REGISTRY.get_processing_info(model).allowed_mm_limits.get("image", 0))


async def pictured_input(llm: AsyncLLM, prompt: list[int], sampling: Sampling) -> Any:
    run = asyncio.get_running_loop().run_in_executor
    async with _holding_pixels:
        images = await asyncio.gather(*(run(_DECODERS, decode, image) for image in sampling.images))
        request = TokensPrompt(
            prompt_token_ids=prompt,
            multi_modal_data={"image": images},
            multi_modal_uuids={"image": [image.digest for image in sampling.images]},
        )
        if sampling.cache_salt:
            request["cache_salt"] = sampling.cache_salt
        (rendered,) = await llm.renderer.render_cmpl_async([request])
    return rendered
