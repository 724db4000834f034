"""The store that the settings ask for."""

from importlib.util import find_spec

from gateway.errors import StartupError
from gateway.settings.store import StoreSettings
from gateway.store.failures import StoreFailure
from gateway.store.protocol import Lookup, Store
from gateway.store.sqlite.store import SqliteStore


async def open_store(settings: StoreSettings) -> Store:
    """PostgreSQL need not be up, so that a worker can be replaced while it restarts."""
    if not settings.url:
        return SqliteStore(settings.folder, settings.max_bytes)
    if not find_spec("asyncpg"):
        raise StartupError("--store-url needs asyncpg. In a clone, run: pip install '.[postgres]'")
    from gateway.store.postgres.store import PostgresStore

    return await PostgresStore.open(settings.url, settings.max_bytes)


async def check_store(settings: StoreSettings) -> None:
    """Raises `StartupError` unless the store can be used right now."""
    store = await open_store(settings)
    try:
        await store.read(Lookup("", b"", 0), "body")
    except StoreFailure as failure:
        raise StartupError(f"Responses cannot be stored in {failure.detail}") from None
    finally:
        await store.close()
