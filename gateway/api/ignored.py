"""Telling the client and the operator what a request asked for and did not get."""

import logging
from collections.abc import Iterable
from urllib.parse import quote

from gateway.errors import RequestError

logger = logging.getLogger(__name__)

# Proxies and clients refuse a reply whose headers are long.
_MAX_CHARACTERS = 1024


def report_ignored(names: Iterable[str]) -> tuple[tuple[bytes, bytes], ...]:
    """Log the names, and return the headers that carry them."""
    listing = ", ".join(quote(name, safe="") for name in dict.fromkeys(names))[:_MAX_CHARACTERS]
    if not (listing := listing.strip(", ")):
        return ()
    logger.warning("A request was served without: %s", listing)
    return ((b"callgate-ignored", listing.encode()),)


def cannot_force(tool: str) -> RequestError:
    message = f"tool_choice forces the tool {tool!r}, which this server cannot run."
    return RequestError(message, param="tool_choice", code="unsupported_parameter")
