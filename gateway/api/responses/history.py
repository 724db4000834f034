"""What one request reads from the store and adds to it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from gateway.api.common.read_body import MAX_BODY_BYTES, by_size
from gateway.api.responses.body import Item, ItemReference, ResponsesBody
from gateway.api.responses.ids import response_of
from gateway.errors import RequestError
from gateway.prompt.client_json import MAX_VALUES, has_too_many_values
from gateway.store.failures import Cause, StoreFailure
from gateway.store.protocol import Record
from gateway.store.responses import StoredResponses, not_found
from parsers.json_spelling import Json

logger = logging.getLogger(__name__)

_ITEMS = TypeAdapter(list[Item])
_LOGPROBS = {"__all__": {"content": {"__all__": {"logprobs"}}}}

T = TypeVar("T")


@dataclass
class StoredHistory:
    store: StoredResponses
    key: str
    body: ResponsesBody
    recalled_bytes: int = field(default=0, init=False)
    _conversation: str | None = field(default=None, init=False)

    @property
    def stores(self) -> bool:
        return self.body.store and self.store.enabled

    async def recall(self) -> list[Item]:
        """Return the earlier turns, and put the items that the input refers to in its place."""
        await self._resolve_references()
        if not (previous := self.body.previous_response_id):
            return []
        try:
            self._conversation, turns = await self.store.history(self.key, previous, MAX_BODY_BYTES)
            self.recalled_bytes = sum(map(len, turns))
            return await parse_stored(_items_of, *turns)
        except RequestError as error:
            if error.status < 500:
                error.param = "previous_response_id"
                error.code = "previous_response_not_found" if error.status == 404 else None
            raise

    async def keep(self, id: str, output: list[Json], response: bytes) -> None:
        if self.stores:
            items = to_json(self.body.input), to_json(output, exclude=_LOGPROBS)
            previous = self.body.previous_response_id or None
            record = Record(id, self._conversation or id, previous, *items, response)
            await self.store.save(self.key, record)

    async def _resolve_references(self) -> None:
        unused: dict[str, dict[str, Item]] = {}
        for index, item in enumerate(self.body.input):
            if type(item) is not ItemReference:
                continue
            try:
                if (response_id := response_of(item.id)) not in unused:
                    output = await self.store.read(self.key, response_id, "output")
                    unused[response_id] = await parse_stored(_items_by_id, output)
                # Each item only once, or a small body could stand for a vast one.
                if (found := unused[response_id].pop(item.id, None)) is None:
                    raise not_found("Its response has no such item, or the input repeats it.")
            except StoreFailure:
                raise
            except RequestError as error:
                message = f"The item {item.id!r} cannot be used. {error}"
                raise RequestError(message, param=f"input[{index}].id", status=404) from error
            self.body.input[index] = found


async def parse_stored(parse: Callable[..., T], *documents: bytes) -> T:
    """SQLite has no checksums, so damage within a response's text shows only here."""
    try:
        return await by_size(sum(map(len, documents)), partial(parse, *documents))
    except (KeyError, TypeError, ValueError) as error:
        logger.error("The store holds a response that is corrupt")
        raise StoreFailure(Cause.CORRUPT) from error


def _items_of(*turns: bytes) -> list[Item]:
    # Or a chain of legal bodies would add up to one that takes gigabytes once it is parsed.
    if has_too_many_values(turns):
        message = f"The conversation holds more than {MAX_VALUES:,} JSON values."
        raise RequestError(message, status=413)
    return [item for turn in turns for item in _ITEMS.validate_python(from_json(turn))]


def _items_by_id(output: bytes) -> dict[str, Item]:
    items = from_json(output)
    return dict(zip([item["id"] for item in items], _ITEMS.validate_python(items), strict=True))
