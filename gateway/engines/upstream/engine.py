"""An engine on other machines: a vLLM server, or a router or Service in front of many."""

import argparse
import asyncio
import os
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from transformers import GenerationConfig

from gateway.engines import checkpoint
from gateway.engines.protocol import Delta, Engine, ModelInfo, Sampling, add_draft_memory_flag
from gateway.engines.upstream.check import check_upstream
from gateway.engines.upstream.client import UpstreamClient
from gateway.errors import RequestError, StartupError
from gateway.settings.flag_types import at_least


class UpstreamEngine(Engine):
    """Holds no connection, so a started one can be copied to worker processes."""

    @staticmethod
    def argument_parser() -> argparse.ArgumentParser:
        parser = checkpoint.argument_parser()
        key = os.environ.get("CALLGATE_UPSTREAM_API_KEY", "")
        parser.add_argument("--upstream-api-key", type=str.strip, default=key)
        parser.add_argument("--upstream-timeout", type=at_least(1), default=600)
        parser.add_argument("--upstream-retries", type=at_least(0), default=3)
        parser.add_argument("--upstream-drafts", action="store_true")
        add_draft_memory_flag(parser)
        return parser

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._client = UpstreamClient(
            args.upstream, args.upstream_api_key, args.upstream_timeout, args.upstream_retries
        )
        self._drafts = args.upstream_drafts and args.draft
        self.description = f"upstream {self._client.address}" + ", sent briefs" * self._drafts
        self.tokenizer_source = checkpoint.tokenizer_source(args)
        self._base_name = ""
        self._info: ModelInfo | None = None

    def start(self) -> ModelInfo:
        if self._info is None:
            try:
                self._info = asyncio.run(self._inspect())
            except RequestError as error:
                message = f"{self._client.address} cannot be used. {error} {error.__cause__ or ''}"
                raise StartupError(message.strip()) from error
        return self._info

    async def generate(
        self, prompt: list[int], tag: str | None, sampling: Sampling
    ) -> AsyncGenerator[Delta, None]:
        is_adapter = self._info and sampling.model in self._info.adapters
        name = sampling.model if is_adapter else self._base_name
        last, tokens = None, 0
        extra = sampling.drafting_args(remember=self._args.draft_memory)
        async with aclosing(self._client.complete(name, prompt, tag, sampling, extra)) as chunks:
            async for chunk in chunks:
                if (tokens := tokens + len(chunk.tokens)) > sampling.max_tokens:
                    raise RequestError("The upstream went on past max_tokens.", status=502)
                if chunk.choices:
                    delta = chunk.choices[0].delta(sampling.logprobs or 0)
                    if sampling.images and chunk.prompt_tokens:
                        delta.image_tokens = chunk.prompt_tokens - len(prompt)
                    if delta.finish:
                        # The count of cached tokens is still to come.
                        last = delta
                    elif delta.tokens:
                        yield delta
                elif last:
                    last.cached_tokens = chunk.cached_tokens or 0
        if last is None:
            raise RequestError("The upstream ended the request without a reason.", status=502)
        # Even an empty turn has the token that ends it.
        if not tokens:
            raise RequestError("The upstream's token_ids were all empty.", status=502)
        yield last

    async def is_ready(self) -> bool:
        return await self._client.is_up()

    async def _inspect(self) -> ModelInfo:
        args, cards = self._args, await self._client.model_cards()
        bases = [card for card in cards if not card.get("parent") and card.get("max_model_len")]
        if not bases:
            raise RequestError("It lists no model with a max_model_len, as vLLM would.")
        base = next((card for card in bases if card["id"] == args.model), bases[0])
        self._base_name = base["id"]
        if (args.max_model_len or 0) > base["max_model_len"]:
            raise RequestError(f"--max-model-len is beyond its {base['max_model_len']} tokens.")
        takes_images = await check_upstream(self._client, base, self.tokenizer_source)
        context_length = args.max_model_len or base["max_model_len"]
        info = checkpoint.model_info(args, _generation_config(args), context_length, takes_images)
        adapters = tuple(card["id"] for card in cards if card.get("parent"))
        return replace(info, adapters=adapters, drafts=self._drafts)


def _generation_config(args: argparse.Namespace) -> dict[str, Any]:
    try:
        return GenerationConfig.from_pretrained(args.model, revision=args.revision).to_diff_dict()
    # Not every checkpoint has one.
    except OSError:
        return {}
