"""Faults of the database, by their cause."""

from enum import Enum

from gateway.errors import RequestError


class Cause(Enum):
    FULL = 507, "its disk is full. Delete responses, or send store: false"
    DISK = 500, "its disk is faulty, or a quota is used up"
    CORRUPT = 500, "its data is corrupt. The server's operator has to restore or replace it"
    BUSY = 503, "it is locked, or did not answer in time"
    UNREACHABLE = 503, "its database cannot be reached"
    OTHER = 500, "its database reported an error; see the server's log"


class StoreFailure(RequestError):
    """Clients see the cause. `detail` may name paths and hosts, and is for the operator."""

    def __init__(self, cause: Cause, detail: str = "") -> None:
        status, words = cause.value
        super().__init__(
            f"The response store failed: {words}.",
            code=f"store_{cause.name.lower()}",
            status=status,
            retry=status == 503,
        )
        self.cause = cause
        self.detail = detail or words
