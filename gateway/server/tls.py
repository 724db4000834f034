"""The server's side of TLS."""

import logging
import os
import ssl

from gateway.errors import StartupError
from gateway.settings.http import Tls

logger = logging.getLogger(__name__)


def server_context(tls: Tls) -> ssl.SSLContext:
    try:
        context = _load(tls)
        if tls.refresh:
            context.sni_callback = _Refresher(tls)
    except OSError as error:
        raise StartupError(f"The files or ciphers for TLS cannot be used: {error}") from error
    return context


def _load(tls: Tls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tls.certfile, tls.keyfile)
    context.verify_mode = ssl.VerifyMode(tls.cert_reqs)
    if tls.ca_certs:
        context.load_verify_locations(tls.ca_certs)
    if tls.ciphers:
        context.set_ciphers(tls.ciphers)
    return context


class _Refresher:
    """Called at each handshake, to put the newest usable files behind it."""

    def __init__(self, tls: Tls) -> None:
        self._tls = tls
        self._loaded_at = self._modification_times()
        self._context = _load(tls)

    def __call__(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        try:
            if (times := self._modification_times()) != self._loaded_at:
                self._context, self._loaded_at = _load(self._tls), times
        # A certificate and its key are seldom replaced in the same instant.
        except OSError as error:
            logger.warning("The earlier TLS files stay in use: %s", error)
        connection.context = self._context

    def _modification_times(self) -> list[int]:
        files = (self._tls.certfile, self._tls.keyfile, self._tls.ca_certs)
        return [os.stat(file).st_mtime_ns for file in files if file]
