"""Start-up: everything that can fail quickly comes before the weights are loaded."""

import json
import shlex
import socket
from collections.abc import Callable

import uvicorn

from gateway.app import create_app
from gateway.engines.protocol import Engine
from gateway.errors import StartupError
from gateway.loading import load_pipeline
from gateway.pipeline import Pipeline
from gateway.settings import Settings

_WEATHER_TOOL = {
    "name": "get_weather",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}


def serve(settings: Settings, create_engine: Callable[[], Engine]) -> None:
    with _bind(settings.host, settings.port) as listener:
        try:
            pipeline = load_pipeline(settings, create_engine())
        # What transformers and vLLM raise for a model or a setting that they cannot use.
        except (OSError, RuntimeError, ValueError) as error:
            raise StartupError(f"The model cannot be loaded: {error}") from error
        app = create_app(pipeline, settings)
        listener.listen()
        print(_banner(settings, pipeline, listener.getsockname()[1]), flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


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
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    level: str = settings.policy.level
    if not settings.policy.structural_tags:
        level = "off (VLLM_ENFORCE_STRICT_TOOL_CALLING)"
    request = {
        "model": settings.model_names[0],
        "messages": [{"role": "user", "content": "What is the weather in Oslo?"}],
        "tools": [{"type": "function", "function": _WEATHER_TOOL}],
    }
    return (
        f"\ncallgate is serving {settings.model_names[0]} at {url}/v1\n"
        f"  engine: {pipeline.engine.description}\n"
        f"  format: {pipeline.prompts.description}\n"
        f"  level:  {level}\n\n"
        f"Try:\n  curl {url}/v1/chat/completions -H 'Content-Type: application/json' "
        f"-d {shlex.quote(json.dumps(request))}\n"
    )
