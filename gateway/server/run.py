"""Start-up: everything that can fail quickly comes before the weights are loaded."""

import asyncio
import gc
import json
import resource
import shlex
import signal
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from ipaddress import ip_address
from typing import Any

import uvicorn
from fastapi import FastAPI

from gateway.engines.protocol import Engine, SharedEngine
from gateway.errors import StartupError
from gateway.images.sources import Sources
from gateway.logs import log_config
from gateway.metrics import Metrics
from gateway.model.loading import load_front_end
from gateway.pipeline import Pipeline
from gateway.planning.planner import Planner
from gateway.server.app import create_app
from gateway.server.connection import BoundedConnection
from gateway.server.tls import server_context
from gateway.server.unix_socket import bind_unix
from gateway.server.watchdog import children_tied_to_us
from gateway.server.workers import run_workers, shared_metrics
from gateway.settings import Settings
from gateway.settings.http import HttpSettings, Tls
from gateway.store.opening import check_store
from grammars import confinement

_OPEN_FILES = 65535
# Longer than load balancers keep an idle connection, so that they are the ones to close it.
_IDLE_CONNECTION_SECONDS = 75
# A worker answers no heartbeat while it imports its libraries.
_WORKER_HEARTBEAT_SECONDS = 120
_WEATHER_TOOL = {
    "name": "get_weather",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}


def serve(settings: Settings, create_engine: Callable[[], Engine]) -> None:
    http = settings.http
    _allow_many_connections()
    path = http.unix_socket
    with bind_unix(path) if path else _bind(settings.host, settings.port) as listener:
        if not path:
            _check_exposure(listener, http)
        if http.tls:
            server_context(http.tls)
        if settings.store:
            asyncio.run(check_store(settings.store))
        try:
            engine = create_engine()
            if http.workers > 1 and isinstance(engine, SharedEngine):
                # Here, so that a fault in it shows once, and before the weights are loaded.
                load_front_end(settings, engine.tokenizer_source)
                # The front ends then drain, and being told to stop is no failure.
                signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
                with shared_metrics():
                    engine.share(listener, partial(_front_end, settings), children_tied_to_us)
            pipeline = load_pipeline(settings, engine)
        # What transformers and vLLM raise for a model or a setting that they cannot use.
        except (OSError, RuntimeError, ValueError) as error:
            raise StartupError(f"The model cannot be loaded: {error}") from error
        settings = _with_adapters(settings, pipeline.model.adapters)
        if http.workers > 1:
            listener.listen()
            _announce(settings, pipeline, listener)
            worker_app = partial(_worker_app, settings, pipeline.engine)
            run_workers(uvicorn_config(worker_app, http), listener)
        else:
            _run(settings, pipeline, listener, announces=True)


def _run(settings: Settings, pipeline: Pipeline, listener: socket.socket, announces: bool) -> None:
    config = uvicorn_config(partial(create_app, pipeline, settings), settings.http)
    announce = partial(_announce, settings, pipeline, listener) if announces else lambda: None
    _Server(config, pipeline.engine, announce).run([listener])


def _front_end(settings: Settings, engine: Engine, listener: socket.socket, number: int) -> None:
    """One of several processes on an embedded engine."""
    try:
        pipeline = load_pipeline(settings, engine)
        _run(_with_adapters(settings, pipeline.model.adapters), pipeline, listener, not number)
    except StartupError as error:
        sys.exit(f"callgate: {error}")
    except KeyboardInterrupt:
        pass


def _announce(settings: Settings, pipeline: Pipeline, listener: socket.socket) -> None:
    port = 0 if settings.http.unix_socket else listener.getsockname()[1]
    print(_banner(settings, pipeline, port), flush=True)


def uvicorn_config(build_app: Callable[[], FastAPI], http: HttpSettings) -> uvicorn.Config:
    connection: Any = partial(BoundedConnection, client_seconds=http.limits.client_seconds)
    return uvicorn.Config(
        build_app,
        factory=True,
        http=connection,
        ws="none",
        workers=http.workers,
        log_config=log_config(content=http.log_content),
        access_log=False,
        ssl_context_factory=partial(_tls_context, http.tls) if http.tls else None,
        timeout_keep_alive=_IDLE_CONNECTION_SECONDS,
        timeout_graceful_shutdown=http.limits.shutdown_seconds,
        timeout_worker_healthcheck=_WORKER_HEARTBEAT_SECONDS,
    )


class _Server(uvicorn.Server):
    """Serves until it is told to stop, or its engine dies."""

    def __init__(
        self, config: uvicorn.Config, engine: Engine, announce: Callable[[], None]
    ) -> None:
        super().__init__(config)
        self._engine = engine
        self._announce = announce
        self._watchdogs = ExitStack()

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn raises the signal again once it has drained, and that is no failure.
        signal.signal(signal.SIGTERM, self.handle_exit)
        with self._watchdogs:
            self._watchdogs.enter_context(children_tied_to_us())
            super().run(sockets)
        if not self.should_exit:
            raise StartupError("The engine has died; see the log above.")

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await self._engine.finish_start()
        # That may have replaced the engine's processes.
        self._watchdogs.close()
        self._watchdogs.enter_context(children_tied_to_us())
        await super().startup(sockets)
        self._announce()

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or not await self._engine.is_healthy()


def _worker_app(settings: Settings, engine: Engine) -> FastAPI:
    return create_app(load_pipeline(settings, engine), settings)


def _tls_context(tls: Tls, *_: object) -> ssl.SSLContext:
    return server_context(tls)


def _allow_many_connections() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))


def _check_exposure(listener: socket.socket, http: HttpSettings) -> None:
    address = listener.getsockname()[0]
    if not (http.access.keys or http.access.no_auth or ip_address(address).is_loopback):
        raise StartupError(
            f"On {address}, anyone on the network could use this server. Pass --api-key or set "
            "VLLM_API_KEY, or pass --no-auth if something in front of it checks callers."
        )


def _with_adapters(settings: Settings, adapters: tuple[str, ...]) -> Settings:
    names = (*settings.model_names, *adapters)
    for name in adapters:
        if names.count(name) > 1:
            raise StartupError(f"The adapter {name!r} has the name of another served model.")
    return replace(settings, model_names=names)


def _bind(host: str, port: int) -> socket.socket:
    """Take the port without listening, so that clients are refused until the model is ready."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise StartupError(f"Cannot listen on {host} port {port}: {error}") from error
    return listener


def _banner(settings: Settings, pipeline: Pipeline, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    scheme = "https" if settings.http.tls else "http"
    url = f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
    key = '-H "Authorization: Bearer $VLLM_API_KEY" ' if settings.http.access.keys else ""
    where = f"{url}/v1"
    if path := settings.http.unix_socket:
        url, where = f"--unix-socket {shlex.quote(path)} {scheme}://localhost", path
    level: str = settings.policy.level
    if not settings.policy.structural_tags:
        level = "off (VLLM_ENFORCE_STRICT_TOOL_CALLING)"
    request = {
        "model": settings.model_names[0],
        "messages": [{"role": "user", "content": "What is the weather in Oslo?"}],
        "tools": [{"type": "function", "function": _WEATHER_TOOL}],
    }
    return (
        f"\ncallgate is serving {', '.join(settings.model_names)} at {where}\n"
        f"  engine: {pipeline.engine.description}\n"
        f"  format: {pipeline.planner.dialect.description}\n"
        f"  level:  {level}\n\n"
        f"Try:\n  curl {url}/v1/chat/completions -H 'Content-Type: application/json' "
        f"{key}-d {shlex.quote(json.dumps(request))}\n"
    )


def load_pipeline(settings: Settings, engine: Engine) -> Pipeline:
    confinement.warm_up()
    planner = Planner(*load_front_end(settings, engine.tokenizer_source), settings.policy)
    metrics = Metrics(settings.model_names[0])
    model = engine.start()
    # Or each full collection would walk all that the libraries have loaded, and stall every stream.
    gc.freeze()
    sources = Sources(settings.media_domains, settings.media_folder)
    return Pipeline(engine, model, planner, metrics, settings.log_outputs, sources)
