"""The log: each line has its request's id, and by default nothing that client or model wrote."""

import logging
import secrets
import traceback
from contextvars import ContextVar
from typing import Any

# What stands before the record of a model's output, with --enable-log-outputs.
OUTPUT_LEAD = "Output: "

request_id: ContextVar[str] = ContextVar("request_id", default="-")
# What the request's line in the log says of its error.
failure: ContextVar[str] = ContextVar("failure", default="")


def sequence_id() -> str:
    """A new name for one sequence in the engine, by which its log can be matched with ours."""
    return f"{request_id.get()}-{secrets.token_hex(8)}"


def log_config(*, content: bool = False) -> dict[str, Any]:
    """For `logging.config.dictConfig`. With `content`, tracebacks keep their messages."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"lines": {"()": _Formatter, "content": content}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "lines"}},
        "loggers": {
            "gateway": {"handlers": ["stderr"], "level": "INFO"},
            "uvicorn": {"handlers": ["stderr"], "level": "WARNING"},
        },
    }


class _Formatter(logging.Formatter):
    def __init__(self, content: bool) -> None:
        super().__init__("%(levelname)s %(asctime)s [%(request_id)s] %(message)s")
        self._content = content

    def format(self, record: logging.LogRecord) -> str:
        record.request_id = request_id.get()
        return super().format(record)

    def formatException(self, ei: Any) -> str:
        if self._content or request_id.get() == "-":
            return super().formatException(ei)
        # An exception's message may quote the value that caused it.
        kind, _, frames = ei
        lines = "".join(traceback.format_tb(frames))
        return f"{lines}{kind.__name__} (--enable-log-requests shows its message)"
