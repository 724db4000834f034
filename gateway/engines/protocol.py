"""What the gateway needs of an engine."""

import argparse
import socket
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NoReturn, Protocol, runtime_checkable

from gateway.drafting.brief import BRIEF_KEY, Brief, write_brief
from gateway.errors import ContextOverflow, RequestError
from gateway.images.picture import Picture


@dataclass(frozen=True)
class Sampling:
    max_tokens: int
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0
    min_p: float = 0.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    logit_bias: dict[int, float] | None = None
    seed: int | None = None
    # How many alternatives to report for each token. None reports no log probabilities at all.
    logprobs: int | None = None
    # Go on past the tokens that end a turn, up to `max_tokens`.
    ignore_eos: bool = False
    min_tokens: int = 0
    stop_token_ids: list[int] | None = None
    # Lower goes first, if the engine schedules by priority.
    priority: int = 0
    # For a router that has one engine fill the cache and another decode.
    kv_transfer_params: dict[str, Any] | None = None
    # Only sequences with the same salt share cached prefixes.
    cache_salt: str | None = None
    # The served name that the client asked for, which may be an adapter's.
    model: str = ""
    # For an engine that drafts.
    brief: Brief | None = None
    # One for each of the prompt's placeholders, which the engine expands.
    images: tuple[Picture, ...] = ()

    def vllm_fields(self) -> dict[str, Any]:
        """Those that vLLM has under the same names, in Python and over HTTP."""
        apart = ("priority", "kv_transfer_params", "cache_salt", "model", "brief", "images")
        fields = {name: value for name, value in vars(self).items() if name not in apart}
        return fields | {"min_tokens": min(self.min_tokens, self.max_tokens)}

    def within(self, context_length: int, prompt_tokens: int) -> "Sampling":
        """For a prompt whose length has become known only with its images."""
        if prompt_tokens >= context_length:
            raise ContextOverflow(prompt_tokens, context_length)
        return replace(self, max_tokens=min(self.max_tokens, context_length - prompt_tokens))

    def refuse_kv_transfer(self) -> None:
        if self.kv_transfer_params:
            message = "kv_transfer_params needs the embedded vLLM. Put the router behind callgate."
            raise RequestError(message, param="kv_transfer_params", code="unsupported_parameter")

    def drafting_args(self, *, remember: bool, chat: bool = False) -> dict[str, str] | None:
        """vLLM's `extra_args`, without which a request is not drafted.

        On a GPU, drafts would take plain `chat` off its full graphs, and gain it little.
        """
        if self.brief is None or not (chat or self.brief.toolkit):
            return None
        return {BRIEF_KEY: write_brief(replace(self.brief, remember=remember))}


@dataclass(frozen=True, slots=True)
class Logprobs:
    """Of one generated token, before any mask, penalty or temperature."""

    chosen: float
    # Token ids with their log probabilities, likeliest first.
    top: Sequence[tuple[int, float]]

    @classmethod
    def among(cls, candidates: Mapping[int, float], token: int, top_count: int) -> "Logprobs":
        ranked = sorted(candidates.items(), key=lambda candidate: -candidate[1])
        return cls(candidates[token], ranked[:top_count])


@dataclass(slots=True)
class Delta:
    tokens: Sequence[int]
    # With "stop", the last token is the one that ended the turn, and is not text.
    finish: Literal["stop", "length"] | None = None
    logprobs: Sequence[Logprobs] = ()
    cached_tokens: int = 0
    kv_transfer_params: dict[str, Any] | None = None
    # How many tokens longer its images have made the prompt.
    image_tokens: int = 0


@dataclass(frozen=True)
class TokenizerSource:
    name: str
    revision: str | None = None
    trust_remote_code: bool = False
    # vLLM's `--tokenizer-mode`.
    mode: str = "auto"


@dataclass(frozen=True)
class ModelInfo:
    context_length: int
    # The `Sampling` fields that the checkpoint sets.
    sampling_defaults: Mapping[str, Any] = field(default_factory=dict)
    max_output_tokens: int | None = None
    # The names of the LoRA adapters that `Sampling.model` can pick.
    adapters: tuple[str, ...] = ()
    drafts: bool = False
    max_images: int = 0


def finish_reason(reason: str | None) -> Literal["stop", "length"] | None:
    """One of vLLM's finish reasons as a delta's. The others are failures."""
    match reason:
        case "stop" | "length" | None:
            return reason
    raise RequestError(f"The engine ended the request with {reason!r}; see its log.", status=500)


def add_draft_memory_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-draft-memory",
        dest="draft_memory",
        action="store_false",
        help="do not draft from earlier outputs of the same key and cache_salt",
    )


class Engine(Protocol):
    """Creating an engine is quick, so that bad settings show before `start` loads the weights."""

    description: str
    tokenizer_source: TokenizerSource

    def start(self) -> ModelInfo: ...

    async def finish_start(self) -> None:
        """The rest of start-up, on the event loop that will serve."""
        return

    def generate(
        self, prompt: list[int], tag: str | None, sampling: Sampling
    ) -> AsyncGenerator[Delta, None]:
        """Generate one sequence, or raise `RequestError`. Closing it frees the engine."""
        ...

    async def is_healthy(self) -> bool:
        """False once the engine is beyond recovery."""
        return True

    async def is_ready(self) -> bool:
        return await self.is_healthy()

    def shutdown(self) -> None:
        return None


@runtime_checkable
class SharedEngine(Engine, Protocol):
    """An embedded engine that can serve several front-end processes."""

    def share(
        self,
        listener: socket.socket,
        front_end: Callable[[Engine, socket.socket, int], None],
        guard: Callable[[], AbstractContextManager[None]],
    ) -> NoReturn:
        """In place of `start`. Each process runs `front_end`, with an engine to start and its own
        number. The `guard` is entered once all processes are up. If one ends, this raises.
        """
        ...


class EngineFactory(Protocol):
    """An engine's class, as the command line sees it."""

    def argument_parser(self) -> argparse.ArgumentParser: ...

    def __call__(self, args: argparse.Namespace) -> Engine: ...
