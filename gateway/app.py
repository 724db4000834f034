"""The application: the APIs, health and metrics."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from gateway.api.routes import add_api_routes
from gateway.pipeline import Pipeline
from gateway.settings import Settings


def create_app(pipeline: Pipeline, settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        pipeline.engine.shutdown()

    app = FastAPI(title="callgate", version=version("callgate"), lifespan=lifespan, redoc_url=None)
    body_schemas = add_api_routes(app, pipeline, settings)

    @app.get("/health")
    async def health() -> Response:
        return Response(status_code=200 if await pipeline.engine.is_healthy() else 503)

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(pipeline.metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    app.openapi()["components"]["schemas"] |= body_schemas
    return app
