"""The routes under /v1/responses."""

from collections.abc import Sequence
from functools import partial

from fastapi import APIRouter, Request, Response

from gateway.api.fields import Json
from gateway.api.ignored import report_ignored
from gateway.api.models import served_name
from gateway.api.openai_errors import OPENAI_ERRORS
from gateway.api.openapi import takes
from gateway.api.refusals import unsupported
from gateway.api.responses.body import ResponsesBody
from gateway.api.responses.memory import Memory
from gateway.api.responses.reply import ResponseReply
from gateway.api.responses.request import Translation, translate
from gateway.api.transport import ErrorShape, Exchange, Reply, presented_key, read_body
from gateway.pipeline import Pipeline
from gateway.store.worker import StoreWorker


def response_routes(
    pipeline: Pipeline, model_names: Sequence[str], worker: StoreWorker
) -> APIRouter:
    router = APIRouter(lifespan=worker.lifespan)
    report = partial(pipeline.metrics.count_request, "responses")

    async def read(http: Request) -> tuple[Memory, Translation]:
        body = await read_body(http, ResponsesBody)
        model = served_name(body.model, model_names)
        memory = Memory(worker, presented_key(http.headers), body)
        return memory, translate(body, await memory.recall(), model)

    @router.post("/v1/responses", openapi_extra=takes(ResponsesBody))
    async def create_response() -> Response:
        reply: ResponseReply

        async def begin(http: Request) -> Reply:
            nonlocal reply
            memory, translation = await read(http)
            reply = ResponseReply(translation, memory)
            steps, headers = pipeline.run(translation.request), report_ignored(translation.ignored)
            return Reply(steps, reply.write, memory.body.stream, headers)

        errors = ErrorShape(OPENAI_ERRORS.response, lambda error: reply.failure(error))
        return Exchange(begin, errors, report)

    @router.post("/v1/responses/input_tokens", openapi_extra=takes(ResponsesBody))
    async def count_input_tokens(http: Request, response: Response) -> Json:
        _, translation = await read(http)
        with translation.own_fields():
            count = await pipeline.count_tokens(translation.request)
        response.raw_headers += report_ignored(translation.ignored)
        return {"object": "response.input_tokens", "input_tokens": count}

    @router.get("/v1/responses/{id}")
    async def retrieve_response(id: str, http: Request) -> Response:
        if http.query_params.get("stream", "false") != "false":
            raise unsupported("stream")
        body = await worker.run(lambda store: store.read(presented_key(http.headers), id, "body"))
        return Response(body, media_type="application/json")

    @router.delete("/v1/responses/{id}")
    async def delete_response(id: str, http: Request) -> Json:
        await worker.run(lambda store: store.delete(presented_key(http.headers), id))
        return {"id": id, "object": "response.deleted", "deleted": True}

    return router
