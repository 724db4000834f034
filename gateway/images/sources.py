"""Where an image may come from: the request itself, and the hosts and the folder that are named."""

import asyncio
from base64 import b64decode
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import httpx

from gateway.images.picture import MAX_BYTES, Unusable

_TOO_LARGE = f"is larger than {MAX_BYTES >> 20} MiB"
_NOT_ALLOWED = "is on a host that is not in --allowed-media-domains"
_FETCH_SECONDS = 10
_MAX_REDIRECTS = 5

_tls = cache(httpx.create_ssl_context)


@dataclass(frozen=True)
class Sources:
    domains: tuple[str, ...] = ()
    folder: Path | None = None

    async def read(self, url: str) -> bytes:
        match url[:8].partition(":")[0].strip().lower():
            case "data":
                data = await asyncio.to_thread(_decoded, url)
            case "http" | "https":
                data = await self._fetch(url.strip())
            case "file":
                data = await asyncio.to_thread(self._read_file, url.strip())
            case _:
                raise Unusable("has no data:, http:, https: or file: URL")
        if len(data) > MAX_BYTES:
            raise Unusable(_TOO_LARGE)
        return data

    async def _fetch(self, url: str) -> bytes:
        if not self.domains:
            raise Unusable(_NOT_ALLOWED)
        # A compressed reply could unpack to any size.
        headers = {"accept-encoding": "identity"}
        try:
            async with asyncio.timeout(_FETCH_SECONDS), httpx.AsyncClient(verify=_tls()) as http:
                request = http.build_request("GET", url, headers=headers)
                for _ in range(1 + _MAX_REDIRECTS):
                    if request.url.host not in self.domains:
                        raise Unusable(_NOT_ALLOWED)
                    reply = await http.send(request, stream=True)
                    if reply.next_request is None:
                        return await _body(reply)
                    request = reply.next_request
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError, UnicodeError) as error:
            raise Unusable(f"could not be fetched ({type(error).__name__})") from error
        raise Unusable(f"is behind more than {_MAX_REDIRECTS} redirects")

    def _read_file(self, url: str) -> bytes:
        try:
            path = Path(unquote(urlsplit(url).path)).resolve()
            if not (self.folder and path.is_relative_to(self.folder.resolve())):
                raise Unusable("is a file outside --allowed-local-media-path")
            if not path.is_file():
                raise FileNotFoundError
            with path.open("rb") as file:
                return file.read(MAX_BYTES + 1)
        except (OSError, RuntimeError, ValueError) as error:
            raise Unusable("is no file that can be read") from error


def _decoded(url: str) -> bytes:
    head, _, text = url.partition(",")
    try:
        if head.lower().endswith(";base64"):
            # Clients wrap its lines, leave its padding out, and use the alphabet for URLs.
            return b64decode(unquote(text) + "==", b"-_")
    except ValueError:
        pass
    raise Unusable("is not in base64")


async def _body(reply: httpx.Response) -> bytes:
    if not reply.is_success:
        raise Unusable(f"could not be fetched (status {reply.status_code})")
    data = bytearray()
    async for chunk in reply.aiter_raw():
        data += chunk
        if len(data) > MAX_BYTES:
            break
    return bytes(data)
