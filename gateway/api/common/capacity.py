"""How much one process takes on at a time."""

from dataclasses import dataclass

from gateway.errors import RequestError
from gateway.settings.http import Limits


@dataclass
class Capacity:
    limits: Limits
    requests: int = 0
    body_bytes: int = 0


@dataclass
class Share:
    """What one request holds of the capacity."""

    capacity: Capacity
    requests: int = 0
    body_bytes: int = 0

    def take(self, *, requests: int = 0, body_bytes: int = 0) -> None:
        capacity, limits = self.capacity, self.capacity.limits
        if self.requests + requests > limits.requests_in_flight:
            message = f"n is beyond this server's {limits.requests_in_flight} requests in flight."
            raise RequestError(message, param="n")
        if capacity.requests + requests > limits.requests_in_flight:
            raise _busy(f"{limits.requests_in_flight} requests")
        if capacity.body_bytes + body_bytes > limits.body_bytes_in_flight:
            raise _busy(f"{limits.body_bytes_in_flight >> 20} MiB of request bodies")
        self._add(requests, body_bytes)

    def release(self) -> None:
        self._add(-self.requests, -self.body_bytes)

    def _add(self, requests: int, body_bytes: int) -> None:
        for holder in (self, self.capacity):
            holder.requests += requests
            holder.body_bytes += body_bytes


def _busy(limit: str) -> RequestError:
    message = f"The server is at its limit of {limit} in flight. Try again shortly."
    return RequestError(message, code="rate_limit_exceeded", status=429)
