"""Errors in OpenAI's shape and in Anthropic's."""

from collections.abc import Callable
from dataclasses import dataclass

from starlette.responses import JSONResponse, Response

from gateway.api.common.wire import named_event, server_event
from gateway.errors import ContextOverflow, RequestError
from gateway.logs import failure
from parsers.json_spelling import Json

_REFUSAL_HEADERS = {
    401: {"www-authenticate": "Bearer"},
    429: {"retry-after": "1"},
    503: {"retry-after": "1"},
}


@dataclass(frozen=True)
class ErrorShape:
    response: Callable[[RequestError], Response]
    event: Callable[[RequestError], bytes]

    def refusal(self, error: RequestError) -> Response:
        """The response, with the headers that its status calls for."""
        failure.set(error.for_the_log)
        response = self.response(error)
        response.headers.update(_REFUSAL_HEADERS.get(error.status, {}))
        if not error.retry:
            response.headers["x-should-retry"] = "false"
        return response


def error_body(error: RequestError) -> Json:
    kind = "invalid_request_error" if error.status < 500 else "server_error"
    return {
        "error": {"message": str(error), "type": kind, "param": error.param, "code": error.code}
    }


OPENAI_ERRORS = ErrorShape(
    response=lambda error: JSONResponse(error_body(error), error.status),
    event=lambda error: server_event(error_body(error)),
)


_ANTHROPIC_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
}


def _anthropic_body(error: RequestError) -> Json:
    kind = _ANTHROPIC_TYPES.get(
        error.status, "invalid_request_error" if error.status < 500 else "api_error"
    )
    details = {"error_code": error.code}
    return {
        "type": "error",
        "error": {"type": kind, "message": _anthropic_message(error), "details": details},
    }


def _anthropic_message(error: RequestError) -> str:
    """Agents look for Anthropic's own words, and read from them how much history to drop."""
    if isinstance(error, ContextOverflow):
        # A prompt that fills the context exactly is too long as well.
        most = min(error.context_length, error.tokens - 1)
        return f"prompt is too long: {error.tokens} tokens > {most} maximum"
    return f"prompt is too long: {error}" if error.code == ContextOverflow.CODE else str(error)


ANTHROPIC_ERRORS = ErrorShape(
    response=lambda error: JSONResponse(_anthropic_body(error), error.status),
    event=lambda error: named_event(_anthropic_body(error)),
)


def error_shape(path: str) -> ErrorShape:
    return ANTHROPIC_ERRORS if path.startswith("/v1/messages") else OPENAI_ERRORS
