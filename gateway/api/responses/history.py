"""What one request reads from the store and adds to it."""

from dataclasses import dataclass, field
from functools import cache

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from gateway.api.common.read_body import MAX_BODY_BYTES
from gateway.api.responses.body import Item, ItemReference, ResponsesBody
from gateway.api.responses.ids import response_of
from gateway.errors import RequestError
from gateway.store.responses import Record, ResponseStore, not_found
from gateway.store.worker import StoreWorker
from parsers.json_spelling import Json

_ITEMS = TypeAdapter(list[Item])
_LOGPROBS = {"__all__": {"content": {"__all__": {"logprobs"}}}}


@dataclass
class StoredHistory:
    worker: StoreWorker
    key: str
    body: ResponsesBody
    _conversation: str | None = field(default=None, init=False)

    @property
    def stores(self) -> bool:
        return self.body.store and self.worker.enabled

    async def recall(self) -> list[Item]:
        """Return the earlier turns, and put the items that the input refers to in its place."""
        if any(type(item) is ItemReference for item in self.body.input):
            await self.worker.run(self._resolve_references)
        if not (previous := self.body.previous_response_id):
            return []
        try:
            self._conversation, turns = await self.worker.run(
                lambda store: store.history(self.key, previous, MAX_BODY_BYTES)
            )
        except RequestError as error:
            error.param = "previous_response_id"
            error.code = "previous_response_not_found" if error.status == 404 else None
            raise
        return [item for turn in turns for item in _ITEMS.validate_python(from_json(turn))]

    async def keep(self, id: str, output: list[Json], response: bytes) -> None:
        if self.stores:
            items = to_json(self.body.input), to_json(output, exclude=_LOGPROBS)
            previous = self.body.previous_response_id or None
            record = Record(id, self._conversation or id, previous, *items, response)
            await self.worker.run(lambda store: store.save(self.key, record))

    def _resolve_references(self, store: ResponseStore) -> None:
        @cache
        def unused_items(response_id: str) -> dict[str, Json]:
            return {i["id"]: i for i in from_json(store.read(self.key, response_id, "output"))}

        for index, item in enumerate(self.body.input):
            if type(item) is not ItemReference:
                continue
            try:
                # Each item only once, or a small body could stand for a vast one.
                found = unused_items(response_of(item.id)).pop(item.id, None)
                if found is None:
                    raise not_found("Its response has no such item, or the input repeats it.")
            except RequestError as error:
                message = f"The item {item.id!r} cannot be used. {error}"
                raise RequestError(message, param=f"input[{index}].id", status=404) from error
            self.body.input[index] = _ITEMS.validate_python([found])[0]
