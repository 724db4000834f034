"""The application: the APIs behind their guards, and health and metrics."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware

from gateway.api.common.capacity import Capacity
from gateway.api.routes import add_api_routes
from gateway.metrics import Metrics
from gateway.pipeline import Pipeline
from gateway.server.middleware.access import AccessControl
from gateway.server.middleware.load_limit import LoadLimit
from gateway.server.middleware.request_log import ID_HEADERS, RequestLog
from gateway.server.mounting import outer_middleware
from gateway.settings import Settings

_LAST_WORDS_SECONDS = 0.5


def create_app(pipeline: Pipeline, settings: Settings) -> FastAPI:
    engine = pipeline.engine
    capacity = Capacity(settings.http.limits)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        if capacity.requests:
            # These were cancelled at the deadline, and have yet to tell their clients.
            await asyncio.sleep(_LAST_WORDS_SECONDS)
        engine.shutdown()

    app = FastAPI(
        title="callgate",
        version=version("callgate"),
        lifespan=lifespan,
        redoc_url=None,
        openapi_url="/openapi.json" if settings.http.docs else None,
        root_path=settings.http.root_path,
        middleware=outer_middleware(settings.http) + _guards(settings, capacity, pipeline.metrics),
    )
    body_schemas = add_api_routes(app, pipeline, settings)

    @app.get("/health", response_class=Response)
    async def health() -> Response:
        """Liveness: 503 means that only a restart will help."""
        return Response(status_code=200 if await engine.is_healthy() else 503)

    @app.get("/ready", response_class=Response)
    async def ready() -> Response:
        """Readiness: 503 means that requests would fail for now."""
        return Response(status_code=200 if await engine.is_ready() else 503)

    @app.get("/version")
    async def release() -> dict[str, str]:
        return {"version": app.version, "engine": engine.description}

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        pipeline.metrics.engine_up.set(await engine.is_ready())
        return Response(pipeline.metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    app.openapi().setdefault("components", {}).setdefault("schemas", {}).update(body_schemas)
    return app


def _guards(settings: Settings, capacity: Capacity, metrics: Metrics) -> list[Middleware]:
    """Outermost first. CORS comes before the key, because a browser's preflight carries none."""
    access = settings.http.access
    cors = Middleware(
        CORSMiddleware,
        allow_origins=access.origins,
        allow_methods=access.methods,
        allow_headers=access.headers,
        allow_credentials=access.credentials,
        expose_headers=(*ID_HEADERS, "retry-after", "x-should-retry", "callgate-ignored"),
    )
    return [
        Middleware(RequestLog, settings.http, metrics),
        *([cors] if access.origins else []),
        Middleware(AccessControl, access, settings.host),
        Middleware(LoadLimit, capacity, metrics),
    ]
