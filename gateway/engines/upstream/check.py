"""Start-up checks of an upstream, whose mistakes would otherwise show only as wrong answers."""

import logging
from typing import Any

from transformers import AutoTokenizer, PreTrainedTokenizerFast

from gateway.engines.protocol import Sampling, TokenizerSource
from gateway.engines.upstream.chunks import Choice
from gateway.engines.upstream.client import UpstreamClient
from gateway.errors import RequestError
from gateway.images.decoding import blank_picture
from grammars.turn import tag_text
from parsers.json_spelling import Json

logger = logging.getLogger(__name__)

_SAMPLE_TEXT = 'Tides rose 3,141.59 cm in Tromsø;\n\t{"città": [null]}  潮汐 приливы المد 🌊 '
# Nothing that a model would write of its own accord.
_FORCED_TEXT = "zq7 kelp-gauge"
# A reasoning parser holds a grammar back either from the start or once reasoning has opened.
_OPENINGS = ("Hello", "Hello<think>\n")


async def check_upstream(client: UpstreamClient, card: Json, source: TokenizerSource) -> bool:
    """Returns whether it takes images."""
    tokenizer: Any = AutoTokenizer.from_pretrained(
        source.name, revision=source.revision, trust_remote_code=source.trust_remote_code
    )

    async def choices(prompt: str, tag: str | None, max_tokens: int) -> list[Choice]:
        chunks = client.complete(card["id"], prompt, tag, Sampling(max_tokens, temperature=0))
        return [choice async for chunk in chunks for choice in chunk.choices]

    # Related checkpoints often differ only in these. mistral-common reads none of them from text.
    added = tokenizer.get_added_vocab() if isinstance(tokenizer, PreTrainedTokenizerFast) else ()
    text = "".join([_SAMPLE_TEXT, *added])[: card["max_model_len"] // 2]
    theirs = [choice.prompt_token_ids for choice in await choices(text, None, 1)]
    if theirs[:1] != [tokenizer.encode(text, add_special_tokens=False)]:
        raise RequestError(
            f"Its tokenizer is not that of {source.name}. Give MODEL as the checkpoint that it "
            f"serves, which it calls {card.get('root') or card['id']}."
        )

    tag = tag_text({"type": "const_string", "value": _FORCED_TEXT})
    for opening in _OPENINGS:
        written = await choices(opening, tag, len(_FORCED_TEXT) + 1)
        tokens = [token for choice in written for token in choice.token_ids]
        if tokenizer.decode(tokens[:-1]) != _FORCED_TEXT:
            raise RequestError(
                "It does not hold a grammar from the first token. Start it without "
                "--reasoning-parser, which callgate takes in its place."
            )
    return await _takes_images(client, card["id"], tokenizer)


async def _takes_images(client: UpstreamClient, model: str, tokenizer: Any) -> bool:
    messages = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Hi"}]}]
    try:
        prompt = tokenizer.apply_chat_template(messages, return_dict=False)
        plain = tokenizer.apply_chat_template(
            [{"role": "user", "content": "Hi"}], return_dict=False
        )
    # A template raises whatever it likes at parts that it does not expect.
    except Exception:
        return False
    if not set(tokenizer.get_added_vocab().values()) & set(prompt) - set(plain):
        return False
    sampling = Sampling(1, images=(blank_picture(),))
    try:
        return bool([chunk async for chunk in client.complete(model, prompt, None, sampling)])
    except RequestError as error:
        logger.warning("For images, start the upstream with --enable-scale-out. %s", error)
        return False
