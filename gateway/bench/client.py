"""One timed request to one server."""

import json
import time
from dataclasses import dataclass, field

import httpx

from gateway.errors import StartupError
from gateway.sse import event_data
from parsers.json_spelling import Json

_BAD_SHAPE = (AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class Server:
    name: str
    # With no path, /v1 is added.
    url: str
    # None means the first that the server lists.
    model: str | None = None
    api_key: str | None = field(default=None, repr=False)


@dataclass
class Call:
    name: str = ""
    arguments: str = ""


@dataclass
class Reply:
    content: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    finish: str | None = None
    error: str | None = None
    seconds: float = 0.0
    first_token_seconds: float | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


def connect(server: Server, timeout: float) -> httpx.AsyncClient:
    try:
        url = httpx.URL(server.url)
    except httpx.InvalidURL as error:
        raise StartupError(f"{server.url} is no URL: {error}") from error
    if url.scheme not in ("http", "https"):
        raise StartupError(f"{server.url} must start with http:// or https://")
    return httpx.AsyncClient(
        base_url=url.copy_with(path="/v1") if url.path == "/" else url,
        headers={"authorization": f"Bearer {server.api_key}"} if server.api_key else {},
        timeout=timeout,
        # Servers drop a connection after 5 idle seconds, which may fall on another's turn.
        limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
    )


async def first_model(client: httpx.AsyncClient) -> str:
    try:
        response = await client.get("models")
        if response.is_success:
            return str(response.json()["data"][0]["id"])
        problem = _refusal(response)
    except (httpx.HTTPError, *_BAD_SHAPE) as error:
        problem = repr(error)
    raise StartupError(
        f"{client.base_url}models names no model: {problem}. Check the URL, or pass --model."
    )


async def send(client: httpx.AsyncClient, body: Json) -> Reply:
    """A failure is a reply with an `error`."""
    reply, request = Reply(), client.build_request("POST", "chat/completions", json=body)
    start = time.perf_counter()
    try:
        response = await client.send(request, stream=True)
        try:
            await _read(response, reply, start if body.get("stream") else None)
        finally:
            await response.aclose()
    except (httpx.HTTPError, *_BAD_SHAPE) as error:
        reply.error = repr(error)
    reply.seconds = time.perf_counter() - start
    if not reply.error and reply.finish in (None, "error", "abort"):
        reply.error = f"the reply ended with the finish_reason {reply.finish}"
    return reply


async def _read(response: httpx.Response, reply: Reply, stream_start: float | None) -> None:
    if not response.is_success:
        await response.aread()
        reply.error = _refusal(response)
    elif stream_start is None:
        _add(reply, json.loads(await response.aread()))
    else:
        async for data in event_data(response.aiter_bytes()):
            if data != b"[DONE]":
                _add(reply, json.loads(data))
            has_output = reply.content or reply.reasoning or reply.calls
            if has_output and reply.first_token_seconds is None:
                reply.first_token_seconds = time.perf_counter() - stream_start


def _add(reply: Reply, part: Json) -> None:
    """A whole body is read as a stream of one chunk."""
    if part.get("error"):
        reply.error = json.dumps(part["error"])
    if usage := part.get("usage"):
        reply.prompt_tokens = usage.get("prompt_tokens")
        reply.completion_tokens = usage.get("completion_tokens")
    for choice in part.get("choices") or []:
        delta = choice.get("delta") or choice.get("message") or {}
        reply.finish = choice.get("finish_reason") or reply.finish
        reply.content += delta.get("content") or ""
        reply.reasoning += delta.get("reasoning") or delta.get("reasoning_content") or ""
        for piece in delta.get("tool_calls") or []:
            index = piece.get("index")
            if index is None or index >= len(reply.calls) or "message" in choice:
                index = len(reply.calls)
                reply.calls.append(Call())
            function = piece.get("function") or {}
            reply.calls[index].name = function.get("name") or reply.calls[index].name
            reply.calls[index].arguments += function.get("arguments") or ""


def _refusal(response: httpx.Response) -> str:
    return f"HTTP {response.status_code}: {response.text[:300]}"
