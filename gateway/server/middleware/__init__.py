"""What every request passes before it reaches an API."""

from starlette.types import Scope

# For probes and scrapers, which need no key, take no capacity and are not logged.
_OPEN_PATHS = frozenset({"/health", "/ready", "/metrics"})


def is_guarded(scope: Scope) -> bool:
    return scope["type"] != "lifespan" and scope["path"] not in _OPEN_PATHS
