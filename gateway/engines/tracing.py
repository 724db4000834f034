"""The W3C trace context of the request in hand, which engines pass on."""

from collections.abc import Mapping
from contextvars import ContextVar
from types import MappingProxyType

TRACE_HEADERS = (b"traceparent", b"tracestate")

trace_headers: ContextVar[Mapping[str, str]] = ContextVar("trace", default=MappingProxyType({}))
