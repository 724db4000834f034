"""The served names, and `GET /v1/models`."""

import time
from collections.abc import Sequence

from fastapi import APIRouter

from gateway.errors import RequestError
from parsers.json_spelling import Json


def served_name(asked: str | None, model_names: Sequence[str]) -> str:
    if asked and asked not in model_names:
        message = f"The model {asked!r} is not served here. Use {' or '.join(model_names)}."
        raise RequestError(message, param="model", code="model_not_found", status=404)
    return asked or model_names[0]


def model_routes(model_names: Sequence[str], context_length: int) -> APIRouter:
    router = APIRouter()
    card = {
        "object": "model",
        "created": int(time.time()),
        "owned_by": "callgate",
        "max_model_len": context_length,
    }

    @router.get("/v1/models")
    async def list_models() -> Json:
        return {"object": "list", "data": [{"id": name, **card} for name in model_names]}

    @router.get("/v1/models/{model:path}")
    async def retrieve_model(model: str) -> Json:
        return {"id": served_name(model, model_names), **card}

    return router
