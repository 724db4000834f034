"""The routes of the APIs."""

from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from gateway.api.chat.body import ChatBody
from gateway.api.chat.routes import chat_routes
from gateway.api.common.errors import error_shape
from gateway.api.common.read_body import schemas_of
from gateway.api.completions.body import CompletionBody
from gateway.api.completions.routes import completion_routes
from gateway.api.messages.body import MessagesBody
from gateway.api.messages.routes import message_routes
from gateway.api.models import model_routes
from gateway.api.responses.body import ResponsesBody
from gateway.api.responses.routes import response_routes
from gateway.api.tokens import DetokenizeBody, TokenizeBody, token_routes
from gateway.errors import RequestError
from gateway.pipeline import Pipeline
from gateway.prompt.plain_text import PlainText
from gateway.settings import Settings
from gateway.store.responses import StoredResponses


def add_api_routes(app: FastAPI, pipeline: Pipeline, settings: Settings) -> dict[str, Any]:
    """Returns the schemas that the routes' OpenAPI descriptions refer to."""
    names = settings.model_names
    app.include_router(chat_routes(pipeline, names))
    app.include_router(response_routes(pipeline, names, StoredResponses(settings.store)))
    app.include_router(message_routes(pipeline, names))
    text = PlainText(pipeline.planner.prompts, pipeline.model.context_length)
    app.include_router(completion_routes(pipeline, names, text))
    app.include_router(token_routes(pipeline, names, text))
    app.include_router(model_routes(names, pipeline.model.context_length))

    @app.exception_handler(RequestError)
    async def request_error(request: Request, error: RequestError) -> Response:
        return error_shape(request.url.path).refusal(error)

    @app.exception_handler(ClientDisconnect)
    async def client_left(request: Request, error: ClientDisconnect) -> Response:
        return await request_error(request, RequestError("The body did not arrive whole."))

    # Starlette raises it again afterwards, and the server logs it.
    @app.exception_handler(Exception)
    async def internal_error(request: Request, error: Exception) -> Response:
        message = "Internal error; see the server's log."
        return await request_error(request, RequestError(message, status=500))

    @app.exception_handler(HTTPException)
    async def routing_error(request: Request, error: HTTPException) -> Response:
        message = f"{error.detail}: {request.method} {request.url.path}. /docs lists the routes."
        response = error_shape(request.url.path).response(
            RequestError(message, status=error.status_code)
        )
        response.headers.update(error.headers or {})
        return response

    return schemas_of(
        ChatBody, ResponsesBody, MessagesBody, CompletionBody, TokenizeBody, DetokenizeBody
    )
