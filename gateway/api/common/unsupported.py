"""What a request asks for and cannot get: refused if it would change the answer, else named."""

import logging
from collections.abc import Iterable, Mapping
from urllib.parse import quote

from gateway.errors import RequestError

logger = logging.getLogger(__name__)

# Proxies and clients refuse a reply whose headers are long.
_MAX_CHARACTERS = 1024

# OpenAI's, Anthropic's and vLLM's, each with the value that asks for nothing.
_NEUTRAL_VALUES: dict[str, object] = {
    "add_generation_prompt": True,
    "add_special_tokens": False,
    "allowed_token_ids": None,
    "audio": None,
    "background": False,
    "bad_words": [],
    "chat_template": None,
    "compaction": None,
    "container": None,
    "continue_final_message": False,
    "conversation": None,
    "documents": [],
    "ec_transfer_params": {},
    "echo": False,
    "guided_choice": None,
    "guided_grammar": None,
    "guided_json": None,
    "guided_regex": None,
    "include_stop_str_in_output": False,
    "kv_transfer_params": {},
    "logprob_token_ids": [],
    "mm_payload": None,
    "modalities": ["text"],
    "moderation": None,
    "prompt": None,
    "prompt_logprobs": None,
    "repetition_detection": None,
    "return_prompt_text": False,
    "return_token_ids": False,
    "return_token_offsets": False,
    "return_tokens_as_token_ids": False,
    "return_weight_versions": False,
    "skip_special_tokens": True,
    "structured_outputs": None,
    "truncate_prompt_tokens": None,
    "use_beam_search": False,
    "vllm_xargs": {},
    "watermarking": False,
    "web_search_options": None,
    # One API's own, which reach this list when they are sent to another.
    "function_call": None,
    "functions": [],
    "input": [],
    "instructions": "",
    "logprobs": False,
    "max_completion_tokens": None,
    "max_output_tokens": None,
    "max_tokens": None,
    "messages": [],
    "n": 1,
    "output_config": {},
    "parallel_tool_calls": True,
    "previous_response_id": None,
    "reasoning": {},
    "reasoning_effort": None,
    "response_format": {"type": "text"},
    "stop": [],
    "stop_sequences": [],
    "system": "",
    "text": {"format": {"type": "text"}},
    "thinking": None,
}


def refuse_unsupported(unread_fields: Mapping[str, object]) -> None:
    """Fields that are not listed, such as `user` and `metadata`, are harmless and pass."""
    for name, value in unread_fields.items():
        if value != _NEUTRAL_VALUES.get(name, value):
            raise unsupported(name)


def unsupported(field: str) -> RequestError:
    return RequestError(f"{field} is not supported.", param=field, code="unsupported_parameter")


def report_ignored(names: Iterable[str]) -> tuple[tuple[bytes, bytes], ...]:
    """Log the names, and return the headers that carry them."""
    listing = ", ".join(quote(name, safe="") for name in dict.fromkeys(names))[:_MAX_CHARACTERS]
    if not (listing := listing.strip(", ")):
        return ()
    logger.warning("A request was served without: %s", listing)
    return ((b"callgate-ignored", listing.encode()),)


def cannot_force(tool: str) -> RequestError:
    message = f"tool_choice forces the tool {tool!r}, which this server cannot run."
    return RequestError(message, param="tool_choice", code="unsupported_parameter")
