"""`POST /v1/chat/completions`."""

from collections.abc import Sequence
from functools import partial

from fastapi import APIRouter, Request, Response

from gateway.api.chat.body import ChatBody
from gateway.api.chat.reply import ChatReply
from gateway.api.chat.request import to_request
from gateway.api.common.errors import OPENAI_ERRORS
from gateway.api.common.exchange import Exchange, Reply, presented_key
from gateway.api.common.read_body import parse_body, read_body, takes
from gateway.api.common.unsupported import report_ignored
from gateway.api.models import served_name
from gateway.pipeline import Pipeline
from gateway.request import Request as OurRequest


def chat_routes(pipeline: Pipeline, model_names: Sequence[str]) -> APIRouter:
    router = APIRouter()
    report = partial(pipeline.metrics.count_request, "chat_completions")

    def read(data: bytes) -> tuple[ChatBody, OurRequest]:
        body = parse_body(data, ChatBody)
        return body, to_request(body, served_name(body.model, model_names))

    async def begin(http: Request) -> Reply:
        body, request = await read_body(http, read)
        run = await pipeline.start(request, presented_key(http.headers))
        reply = ChatReply(body, request, run.prompt)
        write = reply.streamed if body.stream else reply.whole
        return Reply(
            body.as_asked(run.steps), write, body.stream, report_ignored(run.ignored), body.n
        )

    @router.post("/v1/chat/completions", openapi_extra=takes(ChatBody))
    async def chat_completions() -> Response:
        return Exchange(begin, OPENAI_ERRORS, report)

    return router
