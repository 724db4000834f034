"""`POST /v1/chat/completions`."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace

from starlette.requests import Request as HttpRequest

from gateway.api.chat_body import ChatBody, to_request
from gateway.api.chat_reply import streamed_reply, whole_reply
from gateway.api.transport import Reply, read_body
from gateway.errors import RequestError
from gateway.pipeline import Pipeline


async def begin_chat(pipeline: Pipeline, model_names: Sequence[str], http: HttpRequest) -> Reply:
    body = await read_body(http, ChatBody)
    model = served_name(body.model, model_names)
    request = replace(to_request(body), model=model)

    async def pieces() -> AsyncGenerator[bytes, None]:
        async with aclosing(pipeline.run(request)) as steps:
            if request.stream:
                async for piece in streamed_reply(steps, model, body.stream_options.include_usage):
                    yield piece
            else:
                yield await whole_reply(steps, model)

    return Reply(pieces(), request.stream)


def served_name(asked: str | None, model_names: Sequence[str]) -> str:
    if asked and asked not in model_names:
        message = f"The model {asked!r} is not served here. Use {' or '.join(model_names)}."
        raise RequestError(message, param="model", code="model_not_found", status=404)
    return asked or model_names[0]
