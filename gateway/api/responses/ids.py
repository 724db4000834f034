"""An item's id holds its response's, so a reference to it needs no index of its own."""

from gateway.api.common.wire import new_id

_PREFIX = "resp_"


def new_response_id() -> str:
    return new_id(_PREFIX)


def item_id(kind: str, response_id: str, index: int) -> str:
    return f"{kind}_{response_id.removeprefix(_PREFIX)}_{index}"


def response_of(item_id: str) -> str:
    return _PREFIX + item_id.partition("_")[2].partition("_")[0]
