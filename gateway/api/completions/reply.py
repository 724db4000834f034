"""The steps of a completion as its reply, whole or streamed."""

import time
from collections.abc import AsyncGenerator, Sequence
from itertools import accumulate

from gateway.api.common.choices import usage_of, whole_reply
from gateway.api.common.openai import token_logprobs
from gateway.api.common.wire import Steps, new_id, server_event
from gateway.api.completions.body import CompletionBody
from gateway.output import Step, TokenLogprob
from parsers.events import Text
from parsers.json_spelling import Json


class CompletionReply:
    def __init__(
        self, body: CompletionBody, model: str, prompts: Sequence[list[int]], echoes: Sequence[str]
    ) -> None:
        self._body = body
        self._prompts = prompts
        self._echoes = echoes
        # How many characters each choice's tokens have had, once it has begun.
        self._offsets: dict[int, int] = {}
        self._envelope: Json = {
            "id": new_id("cmpl-"),
            "object": "text_completion",
            "created": int(time.time()),
            "model": model,
        }

    async def whole(self, steps: Steps) -> AsyncGenerator[bytes, None]:
        yield await whole_reply(self._envelope, steps, self._choice)

    async def streamed(self, steps: Steps) -> AsyncGenerator[bytes, None]:
        async for step in steps:
            if isinstance(step, Step):
                yield server_event({**self._envelope, "choices": [self._choice([step])]})
            elif self._body.stream_options.include_usage:
                yield server_event({**self._envelope, "choices": [], "usage": usage_of(step)})
        yield b"data: [DONE]\n\n"

    def _choice(self, steps: list[Step]) -> Json:
        body, index = self._body, steps[0].choice
        is_first, prompt = index not in self._offsets, index // body.n
        self._offsets.setdefault(index, 0)
        texts = (e.text for step in steps for e in step.events if isinstance(e, Text))
        logprobs = [logprob for step in steps for logprob in step.logprobs]
        choice: Json = {
            "index": index,
            "text": (self._echoes[prompt] if body.echo and is_first else "") + "".join(texts),
            "logprobs": None if body.logprobs is None else self._logprobs(index, logprobs),
            "finish_reason": steps[-1].finish,
        }
        if body.return_token_ids:
            choice["token_ids"] = [token for step in steps for token in step.tokens]
            choice["prompt_token_ids"] = self._prompts[prompt] if is_first else None
        return choice

    def _logprobs(self, index: int, logprobs: list[TokenLogprob]) -> Json:
        entries = token_logprobs(logprobs)
        tokens = [entry["token"] for entry in entries]
        *offsets, self._offsets[index] = accumulate(map(len, tokens), initial=self._offsets[index])
        return {
            "tokens": tokens,
            "token_logprobs": [entry["logprob"] for entry in entries],
            "top_logprobs": [
                {each["token"]: each["logprob"] for each in (*entry["top_logprobs"], entry)}
                for entry in entries
            ],
            "text_offset": offsets,
        }
