"""The routes under /v1/responses."""

from collections.abc import AsyncGenerator, Sequence
from functools import partial

from fastapi import APIRouter, Request, Response
from pydantic_core import from_json

from gateway.api.common.errors import OPENAI_ERRORS, ErrorShape
from gateway.api.common.exchange import Exchange, Reply, presented_key
from gateway.api.common.read_body import by_size, parse_body, read_body, takes
from gateway.api.common.unsupported import report_ignored, unsupported
from gateway.api.models import served_name
from gateway.api.responses.body import ResponsesBody
from gateway.api.responses.history import StoredHistory, parse_stored
from gateway.api.responses.reply import ResponseReply
from gateway.api.responses.request import Translation, translate
from gateway.errors import ContextOverflow, RequestError
from gateway.output import Step
from gateway.pipeline import Pipeline
from gateway.store.responses import StoredResponses
from parsers.json_spelling import Json


def response_routes(
    pipeline: Pipeline, model_names: Sequence[str], store: StoredResponses
) -> APIRouter:
    router = APIRouter(lifespan=store.lifespan)
    report = partial(pipeline.metrics.count_request, "responses")

    async def read(http: Request) -> tuple[StoredHistory, Translation]:
        body = await read_body(http, partial(parse_body, model=ResponsesBody))
        model = served_name(body.model, model_names)
        history = StoredHistory(store, presented_key(http.headers), body)
        earlier = await history.recall()
        size = http.state.share.body_bytes + history.recalled_bytes
        return history, await by_size(size, partial(translate, body, earlier, model))

    @router.post("/v1/responses", openapi_extra=takes(ResponsesBody))
    async def create_response() -> Response:
        reply: ResponseReply

        async def begin(http: Request) -> Reply:
            nonlocal reply
            history, translation = await read(http)
            reply = ResponseReply(translation, history)
            stream = history.body.stream
            try:
                with translation.own_fields():
                    run = await pipeline.start(translation.request, presented_key(http.headers))
            except RequestError as error:
                if stream and error.code == ContextOverflow.CODE:
                    # As at OpenAI. Codex takes nothing else for an overflow.
                    return Reply(_failing(error), reply.write, stream)
                raise
            headers = report_ignored(run.ignored)
            return Reply(run.steps, reply.write, stream, headers, keep_alive=reply.keep_alive)

        errors = ErrorShape(OPENAI_ERRORS.response, lambda error: reply.failure(error))
        return Exchange(begin, errors, report)

    @router.post("/v1/responses/input_tokens", openapi_extra=takes(ResponsesBody))
    async def count_input_tokens(http: Request, response: Response) -> Json:
        _, translation = await read(http)
        with translation.own_fields():
            count = await pipeline.count_tokens(translation.request, presented_key(http.headers))
        response.raw_headers += report_ignored(translation.request.ignored)
        return {"object": "response.input_tokens", "input_tokens": count}

    @router.get("/v1/responses/{id}")
    async def retrieve_response(id: str, http: Request) -> Response:
        if http.query_params.get("stream", "false") != "false":
            raise unsupported("stream")
        body = await store.read(presented_key(http.headers), id, "body")
        await parse_stored(from_json, body)
        return Response(body, media_type="application/json")

    @router.delete("/v1/responses/{id}")
    async def delete_response(id: str, http: Request) -> Json:
        await store.delete(presented_key(http.headers), id)
        return {"id": id, "object": "response.deleted", "deleted": True}

    return router


async def _failing(error: RequestError) -> AsyncGenerator[Step, None]:
    """An empty step opens the stream, so that the error is an event and not a status."""
    yield Step(0, [], [])
    raise error
