"""Gives each request its share of the capacity, or a 429."""

from dataclasses import dataclass

from starlette.types import ASGIApp, Receive, Scope, Send

from gateway.api.common.capacity import Capacity, Share
from gateway.api.common.errors import error_shape
from gateway.errors import RequestError
from gateway.metrics import Metrics
from gateway.server.middleware import is_guarded


@dataclass(frozen=True)
class LoadLimit:
    app: ASGIApp
    capacity: Capacity
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not is_guarded(scope):
            return await self.app(scope, receive, send)
        share = scope.setdefault("state", {})["share"] = Share(self.capacity)
        try:
            share.take(requests=1)
        except RequestError as error:
            return await error_shape(scope["path"]).refusal(error)(scope, receive, send)
        try:
            with self.metrics.in_flight.track_inprogress():
                await self.app(scope, receive, send)
        finally:
            share.release()
