"""`POST /v1/completions`."""

from collections.abc import Sequence
from functools import partial

from fastapi import APIRouter, Request, Response

from gateway.api.common.errors import OPENAI_ERRORS
from gateway.api.common.exchange import Exchange, Reply, presented_key
from gateway.api.common.read_body import parse_body, read_body, takes
from gateway.api.completions.body import CompletionBody
from gateway.api.completions.reply import CompletionReply
from gateway.api.models import served_name
from gateway.pipeline import Pipeline
from gateway.planning.lanes import in_thread
from gateway.prompt.plain_text import PlainText


def completion_routes(pipeline: Pipeline, model_names: Sequence[str], text: PlainText) -> APIRouter:
    router = APIRouter()
    report = partial(pipeline.metrics.count_request, "completions")

    def prompts_of(body: CompletionBody) -> tuple[list[list[int]], list[str]]:
        prompts = [text.prompt(each, body.add_special_tokens) for each in body.prompt]
        echoed = body.prompt if body.echo else ()
        return prompts, [each if isinstance(each, str) else text.decode(each) for each in echoed]

    async def begin(http: Request) -> Reply:
        body = await read_body(http, partial(parse_body, model=CompletionBody))
        request = body.to_request(served_name(body.model, model_names))
        prompts, echoes = await in_thread(partial(prompts_of, body))
        reply = CompletionReply(body, request.model, prompts, echoes)
        steps = pipeline.complete(request, prompts, presented_key(http.headers))
        write = reply.streamed if body.stream else reply.whole
        return Reply(steps, write, body.stream, choices=len(prompts) * body.n)

    @router.post("/v1/completions", openapi_extra=takes(CompletionBody))
    async def completions() -> Response:
        return Exchange(begin, OPENAI_ERRORS, report)

    return router
