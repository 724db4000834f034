"""The flags and generation settings that vLLM's own code would read, for engines without it."""

import argparse
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gateway.engines.protocol import ModelInfo, TokenizerSource
from gateway.settings.flag_types import at_least


class _Generation(BaseModel):
    model_config = ConfigDict(extra="forbid")

    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    repetition_penalty: float | None = None
    max_new_tokens: int | None = Field(default=None, ge=1)


class _MediaLimits(BaseModel):
    image: int = Field(default=999, ge=0)


def argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser()
    parser.add_argument("--max-model-len", type=at_least(1))
    parser.add_argument("--revision")
    parser.add_argument("--tokenizer-mode", default=TokenizerSource.mode)
    parser.add_argument("--trust-remote-code", action="store_true")
    parser.add_argument("--override-generation-config", type=_overrides, default={}, metavar="JSON")
    limits = _MediaLimits.model_validate_json
    parser.add_argument("--limit-mm-per-prompt", type=limits, default="{}", metavar="JSON")
    return parser


def tokenizer_source(args: argparse.Namespace) -> TokenizerSource:
    return TokenizerSource(args.model, args.revision, args.trust_remote_code, args.tokenizer_mode)


def model_info(
    args: argparse.Namespace,
    generation_config: Mapping[str, Any],
    context_length: int,
    takes_images: bool,
) -> ModelInfo:
    settings = {**generation_config, **args.override_generation_config}
    defaults = {
        "max_tokens" if name == "max_new_tokens" else name: settings[name]
        for name in _Generation.model_fields
        if settings.get(name) is not None
    }
    # The operator's max_new_tokens is a limit, the checkpoint's only a default.
    limit = args.override_generation_config.get("max_new_tokens")
    max_images = args.limit_mm_per_prompt.image if takes_images else 0
    return ModelInfo(context_length, defaults, limit, max_images=max_images)


def _overrides(text: str) -> dict[str, Any]:
    try:
        return _Generation.model_validate_json(text).model_dump(exclude_unset=True)
    except ValidationError as error:
        first = error.errors()[0]
        raise argparse.ArgumentTypeError(
            ": ".join([*map(str, first["loc"]), first["msg"]])
        ) from error
