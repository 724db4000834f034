"""The routes."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from gateway.api.chat import begin_chat, served_name
from gateway.api.chat_body import ChatBody
from gateway.api.openai_errors import OPENAI_ERRORS
from gateway.api.transport import Exchange
from gateway.errors import RequestError
from gateway.pipeline import Pipeline


def create_app(pipeline: Pipeline, model_names: Sequence[str]) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        pipeline.engine.shutdown()

    app = FastAPI(title="callgate", version=version("callgate"), lifespan=lifespan, redoc_url=None)
    # The route reads its own body, so FastAPI has to be told what that holds.
    chat_schema = ChatBody.model_json_schema(ref_template="#/components/schemas/{model}")
    chat_parts = chat_schema.pop("$defs")
    chat_body = {"required": True, "content": {"application/json": {"schema": chat_schema}}}
    card = {
        "object": "model",
        "created": int(time.time()),
        "owned_by": "callgate",
        "max_model_len": pipeline.model.context_length,
    }

    @app.post("/v1/chat/completions", openapi_extra={"requestBody": chat_body})
    async def chat_completions() -> Response:
        report = partial(pipeline.metrics.count_request, "chat_completions")
        return Exchange(partial(begin_chat, pipeline, model_names), OPENAI_ERRORS, report)

    @app.get("/v1/models")
    async def list_models() -> dict[str, Any]:
        return {"object": "list", "data": [{"id": name, **card} for name in model_names]}

    @app.get("/v1/models/{model:path}")
    async def retrieve_model(model: str) -> dict[str, Any]:
        return {"id": served_name(model, model_names), **card}

    @app.get("/health")
    async def health() -> Response:
        return Response(status_code=200 if await pipeline.engine.is_healthy() else 503)

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(pipeline.metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.exception_handler(RequestError)
    async def request_error(request: Request, error: RequestError) -> Response:
        return OPENAI_ERRORS.response(error)

    @app.exception_handler(HTTPException)
    async def routing_error(request: Request, error: HTTPException) -> Response:
        message = f"{error.detail}: {request.method} {request.url.path}. /docs lists the routes."
        response = OPENAI_ERRORS.response(RequestError(message, status=error.status_code))
        response.headers.update(error.headers or {})
        return response

    app.openapi()["components"]["schemas"] |= chat_parts
    return app
