"""An image's file, once it is known to decode within the limits."""

from dataclasses import dataclass, field

MAX_BYTES = 20 * 2**20


class Unusable(Exception):
    """Its text completes "The image ..."."""


@dataclass(frozen=True)
class Picture:
    data: bytes = field(repr=False)
    # Of the file and the request's salt, so that no cache tells of another key's images.
    digest: str
    pixels: int
