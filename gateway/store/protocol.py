"""What the gateway needs of a database."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

Part = Literal["output", "body"]


@dataclass(frozen=True)
class Record:
    id: str
    # The id of the first response that this one descends from.
    conversation: str
    previous: str | None
    # Of this turn alone, each a JSON array of Responses items.
    input: bytes
    output: bytes
    # The response as it was sent.
    body: bytes

    @property
    def size(self) -> int:
        return len(self.input) + len(self.output) + len(self.body)


class Lookup(NamedTuple):
    """Matches a response only for its owner, and if its conversation grew after `expiry`."""

    id: str
    owner: bytes
    expiry: float


class Link(NamedTuple):
    conversation: str
    previous: str | None
    input: bytes
    output: bytes


class Store(Protocol):
    """Conversations expire and are evicted whole, so that none loses its beginning.

    Room is made by evicting the stalest conversation of the owner that holds the most. A fault of
    the database is raised as a `StoreFailure`.
    """

    async def save(self, owner: bytes, record: Record, now: float) -> bool:
        """False, with nothing changed, if only owners that hold less could make room for it."""
        ...

    async def read(self, lookup: Lookup, part: Part) -> bytes | None: ...

    async def chain(self, lookup: Lookup, max_bytes: int) -> list[Link]:
        """The response and those before it, newest first, until they pass `max_bytes`."""
        ...

    async def delete(self, lookup: Lookup) -> bool: ...

    async def sweep(self, expiry: float) -> None:
        """Drop what has expired, and what is beyond the size limit."""
        ...

    async def close(self) -> None: ...
