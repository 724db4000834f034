"""The request for one sequence. vLLM's completions take no images, so those go another way."""

from base64 import b64encode

import orjson

from gateway.engines.protocol import Sampling
from parsers.json_spelling import Json

TEXT_ROUTE = "/v1/completions"
# vLLM serves it with --enable-scale-out.
IMAGE_ROUTE = "/inference/v1/generate"


def request_for(
    model: str, prompt: list[int] | str, tag: str | None, sampling: Sampling, extra: Json | None
) -> tuple[str, bytes]:
    """Its route and its body."""
    common = {
        "model": model,
        "priority": sampling.priority or None,
        "cache_salt": sampling.cache_salt,
        "stream": True,
    }
    settings = sampling.vllm_fields()
    settings["structured_outputs"] = {"structural_tag": tag} if tag else None
    route = IMAGE_ROUTE if sampling.images else TEXT_ROUTE
    if sampling.images:
        fields: Json = {
            "token_ids": prompt,
            "content_parts": [
                {"type": "image_url", "url": _data_url(image.data), "uuid": image.digest}
                for image in sampling.images
            ],
            "sampling_params": _present(settings | {"extra_args": extra, "detokenize": False}),
            "reasoning_ended": True,
            "stream_options": {"include_usage": True, "continuous_usage_stats": True},
        }
    else:
        fields = settings | {
            "prompt": prompt,
            "vllm_xargs": extra,
            "add_special_tokens": False,
            "return_token_ids": True,
            "return_tokens_as_token_ids": True,
            "stream_options": {"include_usage": True},
        }
    return route, orjson.dumps(_present(common | fields), option=orjson.OPT_NON_STR_KEYS)


def _data_url(data: bytes) -> str:
    # vLLM tells the format from the bytes.
    return f"data:image/png;base64,{b64encode(data).decode()}"


def _present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
