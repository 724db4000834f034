"""Errors in OpenAI's shape."""

from starlette.responses import JSONResponse

from gateway.api.fields import Json
from gateway.api.transport import ErrorShape
from gateway.api.wire import server_event
from gateway.errors import RequestError


def error_body(error: RequestError) -> Json:
    kind = "invalid_request_error" if error.status < 500 else "server_error"
    return {
        "error": {"message": str(error), "type": kind, "param": error.param, "code": error.code}
    }


OPENAI_ERRORS = ErrorShape(
    response=lambda error: JSONResponse(error_body(error), error.status),
    event=lambda error: server_event(error_body(error)),
)
