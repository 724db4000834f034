"""The routes under /v1/messages."""

from collections.abc import Sequence
from functools import partial

from fastapi import APIRouter, Request, Response

from gateway.api.common.errors import ANTHROPIC_ERRORS
from gateway.api.common.exchange import Exchange, Reply, presented_key
from gateway.api.common.read_body import parse_body, read_body, takes
from gateway.api.common.unsupported import report_ignored
from gateway.api.messages.body import MessagesBody
from gateway.api.messages.reply import MessageReply
from gateway.api.messages.request import to_request
from gateway.api.models import served_name
from gateway.pipeline import Pipeline
from gateway.request import Request as OurRequest
from parsers.json_spelling import Json


def message_routes(pipeline: Pipeline, model_names: Sequence[str]) -> APIRouter:
    router = APIRouter()
    report = partial(pipeline.metrics.count_request, "messages")

    def read(data: bytes) -> tuple[MessagesBody, OurRequest]:
        body = parse_body(data, MessagesBody)
        return body, to_request(body, served_name(body.model, model_names))

    async def begin(http: Request) -> Reply:
        body, request = await read_body(http, read)
        run = await pipeline.start(request, presented_key(http.headers))
        reply = MessageReply(body, request.model, run.prompt_tokens)
        write = reply.streamed if body.stream else reply.whole
        headers = report_ignored(run.ignored)
        return Reply(run.steps, write, body.stream, headers, keep_alive=reply.keep_alive)

    @router.post("/v1/messages", openapi_extra=takes(MessagesBody))
    async def create_message() -> Response:
        return Exchange(begin, ANTHROPIC_ERRORS, report)

    @router.post("/v1/messages/count_tokens", openapi_extra=takes(MessagesBody))
    async def count_tokens(http: Request, response: Response) -> Json:
        _, request = await read_body(http, read)
        count = await pipeline.count_tokens(request, presented_key(http.headers))
        response.raw_headers += report_ignored(request.ignored)
        return {"input_tokens": count}

    return router
