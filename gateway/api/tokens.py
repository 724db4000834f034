"""vLLM's `POST /tokenize` and `POST /detokenize`."""

from collections.abc import Sequence
from functools import partial

import orjson
from fastapi import APIRouter, Request, Response

from gateway.api.chat.body import ChatBody
from gateway.api.chat.request import to_request
from gateway.api.common.fields import GenerationBody
from gateway.api.common.read_body import parse_body, read_body, takes
from gateway.api.completions.body import TokenIds
from gateway.api.models import served_name
from gateway.errors import RequestError
from gateway.pipeline import Pipeline
from gateway.planning.lanes import in_thread
from gateway.policy import plan_turn
from gateway.prompt.plain_text import PlainText
from parsers.json_spelling import Json


class TokenizeBody(GenerationBody):
    """A `prompt`, or else a Chat Completions body, whose prompt is then the one that is served."""

    prompt: str | None = None
    add_special_tokens: bool = True
    return_token_strs: bool = False


class DetokenizeBody(GenerationBody):
    tokens: TokenIds


def token_routes(pipeline: Pipeline, model_names: Sequence[str], text: PlainText) -> APIRouter:
    router, planner = APIRouter(), pipeline.planner

    def read(data: bytes) -> tuple[TokenizeBody, ChatBody | None]:
        body = parse_body(data, TokenizeBody)
        served_name(body.model, model_names)
        if (body.prompt is None) != ("messages" in (body.model_extra or ())):
            raise RequestError("Send either prompt or messages.", param="prompt")
        return body, parse_body(data, ChatBody) if body.prompt is None else None

    def tokenized(body: TokenizeBody, chat: ChatBody | None) -> Json:
        if chat:
            request = to_request(chat)
            tools = plan_turn(request, planner.policy, planner.dialect.format).prompt_tools
            tokens = planner.prompts.build(request, tools, text.longest)
        else:
            tokens = text.encode(body.prompt or "", body.add_special_tokens)
        return {
            "count": len(tokens),
            "max_model_len": pipeline.model.context_length,
            "tokens": tokens,
            "token_strs": text.names_of(tokens) if body.return_token_strs else None,
        }

    @router.post("/tokenize", openapi_extra=takes(TokenizeBody))
    async def tokenize(http: Request) -> Response:
        return _reply(await in_thread(partial(tokenized, *await read_body(http, read))))

    @router.post("/detokenize", openapi_extra=takes(DetokenizeBody))
    async def detokenize(http: Request) -> Response:
        body = await read_body(http, partial(parse_body, model=DetokenizeBody))
        served_name(body.model, model_names)
        return _reply({"prompt": await in_thread(partial(text.decode, body.tokens))})

    return router


def _reply(content: Json) -> Response:
    return Response(orjson.dumps(content), media_type="application/json")
