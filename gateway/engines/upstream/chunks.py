"""The parts of vLLM's completion chunks that are read, held to their types."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import AliasPath, BaseModel, Field, model_validator

from gateway.engines.protocol import Delta, Logprobs, finish_reason

TokenId = Annotated[int, Field(ge=0, lt=2**31)]
TokenName = Annotated[str, Field(pattern=r"^token_id:[0-9]{1,9}$")]


class _Ranked(BaseModel, strict=True):
    token_id: TokenId
    logprob: float
    top_logprobs: list["_Ranked"] = []


class Choice(BaseModel, strict=True):
    token_ids: list[TokenId]
    text: str | None = None
    finish_reason: str | None = None
    # Only the start-up check reads them, and checking a long prompt's would slow every request.
    prompt_token_ids: object = None
    top_logprobs: list[dict[TokenName, float]] | None = Field(
        default=None, validation_alias=AliasPath("logprobs", "top_logprobs")
    )
    # The route for images has them in this form.
    ranked: list[_Ranked] | None = Field(
        default=None, validation_alias=AliasPath("logprobs", "content")
    )

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.ranked:
            self.top_logprobs = [
                {f"token_id:{one.token_id}": one.logprob for one in (place, *place.top_logprobs)}
                for place in self.ranked
            ]
        if self.text and not (self.token_ids or self.finish_reason):
            raise ValueError("it has text, but empty token_ids")
        if (tops := self.top_logprobs) is not None and (
            len(tops) != len(self.token_ids)
            or any(f"token_id:{id}" not in tops[place] for place, id in enumerate(self.token_ids))
        ):
            raise ValueError("its logprobs are not those of its token_ids")
        return self

    def delta(self, top_count: int) -> Delta:
        delta = Delta(self.token_ids, finish_reason(self.finish_reason))
        if self.top_logprobs:
            delta.logprobs = [
                Logprobs.among(
                    {int(name.removeprefix("token_id:")): value for name, value in top.items()},
                    token,
                    top_count,
                )
                for token, top in zip(self.token_ids, self.top_logprobs, strict=True)
            ]
        return delta


class Chunk(BaseModel, strict=True):
    choices: list[Choice]
    cached_tokens: Annotated[int, Field(ge=0)] | None = Field(
        default=None, validation_alias=AliasPath("usage", "prompt_tokens_details", "cached_tokens")
    )
    prompt_tokens: Annotated[int, Field(ge=0)] | None = Field(
        default=None, validation_alias=AliasPath("usage", "prompt_tokens")
    )

    @property
    def tokens(self) -> Sequence[int]:
        return self.choices[0].token_ids if self.choices else ()
