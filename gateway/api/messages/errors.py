"""Errors in Anthropic's shape."""

from starlette.responses import JSONResponse

from gateway.api.fields import Json
from gateway.api.transport import ErrorShape
from gateway.api.wire import named_event
from gateway.errors import RequestError

_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
}


def _body(error: RequestError) -> Json:
    kind = _TYPES.get(error.status, "invalid_request_error" if error.status < 500 else "api_error")
    # Agents look for Anthropic's own words, and then shorten the history.
    lead = "prompt is too long: " if error.code == "context_length_exceeded" else ""
    details = {"error_code": error.code}
    return {
        "type": "error",
        "error": {"type": kind, "message": f"{lead}{error}", "details": details},
    }


ANTHROPIC_ERRORS = ErrorShape(
    response=lambda error: JSONResponse(_body(error), error.status),
    event=lambda error: named_event(_body(error)),
)
