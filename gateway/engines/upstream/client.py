"""vLLM's HTTP API, with time-outs and retries, and failures as our own clients should see them."""

import asyncio
import logging
import random
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager, suppress
from functools import cache, partial
from itertools import count

import httpx
import orjson
from pydantic import ValidationError

from gateway.engines.protocol import Sampling
from gateway.engines.tracing import trace_headers
from gateway.engines.upstream.bodies import request_for
from gateway.engines.upstream.chunks import Chunk
from gateway.errors import ContextOverflow, RequestError, StartupError
from gateway.logs import sequence_id
from gateway.sse import event_data
from parsers.json_spelling import Json

logger = logging.getLogger(__name__)


_CONNECT_SECONDS = 5
_HEALTH_SECONDS = 2
_FIRST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 5
_CONNECT_ONLY = httpx.Timeout(None, connect=_CONNECT_SECONDS)
_SILENT = "The upstream was silent for too long."

# Only the upstream knows how long a prompt is with its images.
_TOO_LONG = re.compile(r"prompt \(length (\d+)\).* maximum model length of (\d+)")

_tls_context = cache(httpx.create_ssl_context)


class _Transient(RequestError):
    """A failure that another attempt, perhaps on another replica, may not meet."""


class UpstreamClient:
    def __init__(self, url: str, key: str, silence_seconds: float, retries: int) -> None:
        self._url = _base_url(url)
        self.address = str(httpx.URL(self._url).copy_with(userinfo=b""))
        if not (key.isascii() and key.isprintable()):
            raise StartupError("The upstream's key may hold only printable ASCII.")
        self._headers = {"authorization": f"Bearer {key}"} if key else {}
        self._silence_seconds = silence_seconds
        self._retries = retries

    async def is_up(self) -> bool:
        # vllm-router fails /health once it knows of one dead server, and until then may send
        # /v1/models to that server. While any server is left, one of the two succeeds.
        try:
            async with self._connection() as http:
                for path in ("/health", "/v1/models"):
                    if (await http.get(path, timeout=_HEALTH_SECONDS)).is_success:
                        return True
                return False
        except httpx.TransportError:
            return False

    async def model_cards(self) -> list[Json]:
        with _network_failures():
            async with self._connection() as http:
                response = await http.get("/v1/models")
        await _check_status(response)
        try:
            return list(response.json()["data"])
        except (KeyError, TypeError, ValueError) as error:
            raise RequestError("Its /v1/models is no list of models.") from error

    async def complete(
        self,
        model: str,
        prompt: list[int] | str,
        tag: str | None,
        sampling: Sampling,
        extra: dict[str, str] | None = None,
    ) -> AsyncGenerator[Chunk, None]:
        """The chunks of one completion. Closing this closes the connection, and vLLM aborts."""
        sampling.refuse_kv_transfer()
        build = partial(request_for, model, prompt, tag, sampling, extra)
        route, body = await asyncio.to_thread(build) if sampling.images else build()
        for attempt in count():
            begun = False
            try:
                async with aclosing(self._timed(self._attempt(route, body))) as chunks:
                    async for chunk in chunks:
                        begun = True
                        yield chunk
                return
            except _Transient as error:
                logger.warning("%s %s", error, type(error.__cause__ or error).__name__)
                # A second attempt would not go on from the tokens that have been passed on.
                if begun or attempt == self._retries:
                    raise
            pause = min(_FIRST_PAUSE_SECONDS * 2**attempt, _LONGEST_PAUSE_SECONDS)
            await asyncio.sleep(random.uniform(pause / 2, pause))

    async def _timed(self, chunks: AsyncGenerator[Chunk, None]) -> AsyncGenerator[Chunk, None]:
        """Only a token is a sign of life. httpx would take any byte, such as a proxy's comment."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._silence_seconds
        async with aclosing(chunks):
            while True:
                try:
                    async with asyncio.timeout_at(deadline):
                        chunk = await anext(chunks, None)
                except TimeoutError as error:
                    raise RequestError(_SILENT, status=504) from error
                if chunk is None:
                    return
                yield chunk
                if chunk.tokens:
                    deadline = clock() + self._silence_seconds

    async def _attempt(self, route: str, body: bytes) -> AsyncGenerator[Chunk, None]:
        headers = {"content-type": "application/json", "x-request-id": sequence_id()}
        headers |= trace_headers.get()
        with _network_failures():
            async with (
                self._connection() as http,
                http.stream(
                    "POST", route, content=body, headers=headers, timeout=_CONNECT_ONLY
                ) as response,
            ):
                await _check_status(response)
                async for data in event_data(response.aiter_bytes()):
                    if data == b"[DONE]":
                        return
                    yield _chunk(data)
        raise _Transient("The upstream's stream broke off.", status=502)

    def _connection(self) -> httpx.AsyncClient:
        # One for each request: a Service balances connections, not requests, and httpx's pool
        # looks through all that it holds whenever a request starts or ends.
        return httpx.AsyncClient(
            base_url=self._url,
            headers=self._headers,
            timeout=httpx.Timeout(self._silence_seconds, connect=_CONNECT_SECONDS),
            verify=_tls_context(),
            trust_env=False,
        )


def _base_url(text: str) -> str:
    try:
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return text.rstrip("/").removesuffix("/v1")
    except httpx.InvalidURL:
        pass
    raise StartupError("--upstream needs a URL such as http://127.0.0.1:8001.")


@contextmanager
def _network_failures() -> Iterator[None]:
    try:
        yield
    except httpx.ReadTimeout as error:
        raise RequestError(_SILENT, status=504) from error
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        raise _Transient("The upstream cannot be reached.", status=503) from error
    except (httpx.TransportError, httpx.DecodingError) as error:
        raise _Transient("The connection to the upstream broke.", status=502) from error


async def _check_status(response: httpx.Response) -> None:
    if response.is_success:
        return
    await response.aread()
    try:
        message = response.json()["error"]["message"]
    except (KeyError, TypeError, ValueError):
        message = response.text[:500]
    raise _refusal(response.status_code, message)


def _chunk(data: bytes) -> Chunk:
    with suppress(orjson.JSONDecodeError):
        match chunk := orjson.loads(data):
            case {"error": {"code": int(status), "message": str(message)}}:
                raise _refusal(status, message)
            case {"choices": list()}:
                try:
                    return Chunk.model_validate(chunk)
                except ValidationError as error:
                    first = error.errors()[0]
                    field = ".".join(map(str, first["loc"][:3]))
                    message = f"The upstream's stream is not as vLLM's: {field}: {first['msg']}."
                    raise _Transient(message, status=502) from error
    raise _Transient("The upstream's stream holds something other than a completion.", status=502)


def _refusal(status: int, message: str) -> RequestError:
    """Only what is wrong with a request is passed on. The rest may name internal hosts."""
    match status:
        case 400 if lengths := _TOO_LONG.search(message):
            return ContextOverflow(int(lengths[1]), int(lengths[2]))
        case 400 | 413 | 422:
            return RequestError(message)
        case 401 | 403:
            return RequestError("The upstream refused the key in --upstream-api-key.", status=502)
        case 429 | 503:
            return _Transient("The upstream is overloaded or unavailable.", status=503)
        case _ if status < 500:
            return RequestError(f"The upstream answered with status {status}.", status=502)
    return _Transient(f"The upstream failed with status {status}; see its log.", status=502)
