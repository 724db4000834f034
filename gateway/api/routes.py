"""The routes under /v1."""

import time
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from gateway.api.chat import begin_chat, served_name
from gateway.api.chat_body import ChatBody
from gateway.api.openai_errors import OPENAI_ERRORS
from gateway.api.transport import ErrorShape, Exchange
from gateway.errors import RequestError
from gateway.pipeline import Pipeline
from gateway.settings import Settings


def error_shape(path: str) -> ErrorShape:
    return OPENAI_ERRORS


def add_api_routes(app: FastAPI, pipeline: Pipeline, settings: Settings) -> dict[str, Any]:
    """Returns the schemas that the routes' OpenAPI descriptions refer to."""
    model_names = settings.model_names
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

    @app.exception_handler(RequestError)
    async def request_error(request: Request, error: RequestError) -> Response:
        return error_shape(request.url.path).response(error)

    @app.exception_handler(HTTPException)
    async def routing_error(request: Request, error: HTTPException) -> Response:
        message = f"{error.detail}: {request.method} {request.url.path}. /docs lists the routes."
        response = error_shape(request.url.path).response(
            RequestError(message, status=error.status_code)
        )
        response.headers.update(error.headers or {})
        return response

    return dict(chat_parts)
