"""The body of `POST /v1/completions`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from gateway.api.common.fields import Fields, Many, StopStrings, TopLogprobs
from gateway.api.common.unsupported import refuse_unsupported, unsupported
from gateway.api.common.vllm_fields import VllmBody
from gateway.errors import RequestError
from gateway.request import Request

MAX_SEQUENCES = 1024
_UNLIMITED = 2**31

TokenIds = Many[Annotated[int, Field(ge=0, strict=True)]]


def _as_batch(prompt: object) -> object:
    is_one = isinstance(prompt, str) or (
        isinstance(prompt, list) and prompt and type(prompt[0]) is int
    )
    return [prompt] if is_one else prompt


def _as_list(stop: object) -> object:
    return [stop] if isinstance(stop, str) else stop


class UsageOption(Fields):
    include_usage: bool = False


class CompletionBody(VllmBody):
    prompt: Annotated[
        Many[str | TokenIds],
        Field(min_length=1, max_length=MAX_SEQUENCES),
        BeforeValidator(_as_batch, json_schema_input_type=str | list[int] | list[str | list[int]]),
    ]
    max_tokens: int = Field(default=16, ge=1, description="null allows as many as fit.")
    n: int = Field(default=1, ge=1, le=128)
    stop: Annotated[
        StopStrings, BeforeValidator(_as_list, json_schema_input_type=str | list[str])
    ] = Field(default_factory=list)
    stream_options: UsageOption = Field(default_factory=UsageOption)
    logprobs: TopLogprobs | None = None
    echo: bool = False
    add_special_tokens: bool = True
    # Declared only so that they can be refused.
    suffix: str = ""
    best_of: int = 1
    prompt_embeds: Any = None

    @model_validator(mode="before")
    @classmethod
    def _null_is_no_limit(cls, data: object) -> object:
        if isinstance(data, dict) and data.get("max_tokens", 1) is None:
            return data | {"max_tokens": _UNLIMITED}
        return data

    def to_request(self, model: str) -> Request:
        refuse_unsupported(self.model_extra or {})
        for name in ("suffix", "prompt_embeds", "structured_outputs", "thinking_token_budget"):
            if getattr(self, name):
                raise unsupported(name)
        if self.best_of > self.n:
            raise unsupported("best_of")
        if self.echo and self.logprobs is not None:
            message = "echo with logprobs is not supported, since the prompt's are not computed."
            raise RequestError(message, param="echo", code="unsupported_parameter")
        if len(self.prompt) * self.n > MAX_SEQUENCES:
            message = f"The prompts times n may be at most {MAX_SEQUENCES}."
            raise RequestError(message, param="n")
        return Request(
            api="completions",
            messages=(),
            model=model,
            stream=self.stream,
            choices=self.n,
            stop=tuple(filter(None, self.stop)),
            sampling=self.sampling(self.max_tokens, self.logprobs),
            keeps_special_tokens=not self.skip_special_tokens,
        )
