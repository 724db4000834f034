"""What stands outside our guards: a proxy's prefix, its trace, and the operator's middleware."""

import inspect
from dataclasses import dataclass

from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from gateway.engines.tracing import TRACE_HEADERS, trace_headers
from gateway.settings.http import HttpSettings, import_middleware


def outer_middleware(settings: HttpSettings) -> list[Middleware]:
    """Outermost first. As in vLLM, the last of the operator's sees a request first."""
    theirs = [
        Middleware(BaseHTTPMiddleware, each) if inspect.isfunction(each) else Middleware(each)
        for each in map(import_middleware, reversed(settings.middleware))
    ]
    return [*theirs, Middleware(_FromProxy, settings.root_path)]


@dataclass(frozen=True)
class _FromProxy:
    app: ASGIApp
    root_path: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            # Proxies differ in whether they strip the prefix, and the guards go by the path.
            if self.root_path and scope["path"].startswith(f"{self.root_path}/"):
                scope["path"] = scope["path"].removeprefix(self.root_path)
            # A Unix socket's peer has no address.
            scope["client"] = scope["client"] or ("local", 0)
            trace = {k.decode(): v for k, v in scope["headers"] if k in TRACE_HEADERS}
            trace_headers.set({k: v.decode() for k, v in trace.items() if v.isascii()})
        await self.app(scope, receive, send)
