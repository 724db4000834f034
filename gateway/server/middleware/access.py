"""Who may call: the holder of a key or, where there are no keys, anyone but a foreign web page."""

import hashlib
import hmac
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Receive, Scope, Send

from gateway.api.common.errors import error_shape
from gateway.api.common.exchange import presented_key
from gateway.errors import RequestError
from gateway.server.middleware import is_guarded
from gateway.settings.http import Access

# Addresses and `localhost`: the hosts that no one else's DNS server can point at this machine.
_FIXED_HOST = re.compile(r"([\d.]+|\[[\da-f:.]+\]|([\w-]+\.)*localhost)(:\d+)?", re.IGNORECASE)


class AccessControl:
    def __init__(self, app: ASGIApp, access: Access, host: str) -> None:
        self._app = app
        self._access = access
        self._host = host
        # Digests all have one length, so comparing them does not show a key's.
        self._digests = [hashlib.sha256(key.encode()).digest() for key in access.keys]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if is_guarded(scope):
            try:
                if self._digests:
                    self._check_key(MutableHeaders(scope=scope))
                else:
                    self._check_page(Headers(scope=scope))
            except RequestError as error:
                app = error_shape(scope["path"]).refusal(error)
        await app(scope, receive, send)

    def _check_key(self, headers: MutableHeaders) -> None:
        if self._is_known(presented_key(headers)):
            return
        # Some clients fill both headers. The wrong one must go, or it would name the caller.
        del headers["x-api-key"]
        if not self._is_known(presented_key(headers)):
            message = "Send a valid API key, as `Authorization: Bearer KEY` or `x-api-key: KEY`."
            raise RequestError(message, code="invalid_api_key", status=401)

    def _is_known(self, key: str) -> bool:
        digest = hashlib.sha256(key.encode("latin-1")).digest()
        return sum(hmac.compare_digest(digest, known) for known in self._digests) > 0

    def _check_page(self, headers: Headers) -> None:
        host, origin = headers.get("host", self._host), headers.get("origin")
        is_ours = _FIXED_HOST.fullmatch(host) or host.partition(":")[0] == self._host
        if not (is_ours or self._access.no_auth):
            raise RequestError(
                f"Without a key, this server does not answer to the name {host!r}. Start it "
                "with --api-key or --no-auth.",
                status=403,
            )
        if origin is None or {origin, "*"} & set(self._access.origins):
            return
        if not (is_ours and origin.partition("://")[2] == host):
            message = f"Pages from {origin!r} may not call this server; see --allowed-origins."
            raise RequestError(message, status=403)
