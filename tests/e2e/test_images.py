"""SmolVLM looks at pictures, on each engine."""

import json

import pytest

from tests.pictures import PATHS, ask, file_of, from_tool, from_user, text_and_prompt_tokens, url_of
from tests.processes import ONE_PROCESS, PRIVATE, QUICK_DTYPE, VLLM_SERVING, running, vllm_command
from tests.serving import free_port
from tests.support import SMOL_VLM, named, tool

pytestmark = pytest.mark.e2e

# One tile of 64 tokens, and not seventeen.
ONE_TILE = '--mm-processor-kwargs {"do_image_splitting":false}'
ON_VLLM = f"--enforce-eager {QUICK_DTYPE} {ONE_TILE} --skip-mm-profiling"
MODEL = f"{SMOL_VLM} --tool-call-parser hermes"
RED, BLUE = (url_of(file_of(colour)) for colour in ("red", "blue"))


def colour_in(server, messages):
    """Its first token wins by a wide margin over any that names another colour."""
    reply = ask(server.url, "chat", messages, logprobs=True, top_logprobs=5, max_tokens=1)
    first, *others = reply.json()["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
    word = first["token"].strip().lower()
    rivals = [other["logprob"] for other in others if other["token"].strip().lower() != word]
    assert first["logprob"] > max(rivals) + 1
    return word


class Seeing:
    @pytest.mark.parametrize("conversation", [from_user, from_tool])
    def test_it_names_the_colour_on_each_api(self, server, conversation):
        for colour, url in (("red", RED), ("blue", BLUE)):
            assert colour_in(server, conversation("chat", url)) == colour
        replies = {api: ask(server.url, api, conversation(api, BLUE)) for api in PATHS}
        ((text, tokens),) = {text_and_prompt_tokens(*pair) for pair in replies.items()}
        assert text.strip().lower().startswith("blue")
        assert tokens > 64

    def test_it_makes_a_valid_forced_call(self, server):
        schema = {"properties": {"color": {"enum": ["red", "blue"]}}, "required": ["color"]}
        forcing = {"tools": [tool("paint", schema, strict=True)], "tool_choice": named("paint")}
        reply = ask(server.url, "chat", from_user("chat", RED), max_tokens=80, **forcing)
        (call,) = reply.json()["choices"][0]["message"]["tool_calls"]
        assert json.loads(call["function"]["arguments"]) in ({"color": "red"}, {"color": "blue"})

    def test_images_count_towards_the_context(self, server):
        reply = ask(server.url, "chat", from_user("chat", *[RED] * 32))
        assert reply.json()["error"]["code"] == "context_length_exceeded"

    def test_truncation_drops_the_images_that_do_not_fit(self, server):
        messages = [*from_user("responses", *[RED] * 32), *from_user("responses", BLUE)]
        reply = ask(server.url, "responses", messages, truncation="auto")
        text, tokens = text_and_prompt_tokens("responses", reply)
        assert (text.strip().lower()[:4], tokens < 200) == ("blue", True)


class TestEmbedded(Seeing):
    arguments, environment = f"{MODEL} {ON_VLLM}", ONE_PROCESS

    def test_a_prefix_is_cached_only_with_the_same_image(self, server):
        def cached(url):
            messages = [*from_user("chat", url), {"role": "user", "content": "Look again. " * 40}]
            usage = ask(server.url, "chat", messages, cache_salt="s").json()["usage"]
            return usage["prompt_tokens_details"]["cached_tokens"] > 0

        assert [cached(url) for url in (RED, BLUE, RED)] == [False, False, True]


class TestUpstream(Seeing):
    @pytest.fixture(scope="class")
    @classmethod
    def arguments(cls, tmp_path_factory):
        port, flags = free_port(), f"{ON_VLLM} --max-model-len 2048 --enable-scale-out"
        folder = tmp_path_factory.mktemp("upstream")
        command = vllm_command(SMOL_VLM, port, flags)
        with running(command, folder, **PRIVATE, **ONE_PROCESS) as upstream:
            upstream.wait_for(VLLM_SERVING)
            yield f"{MODEL} --upstream http://127.0.0.1:{port}"


class TestTransformers:
    arguments = f"{MODEL} --engine transformers {QUICK_DTYPE}"

    def test_it_names_the_colour(self, server):
        # A strip makes few tiles.
        strip = url_of(file_of("blue", (256, 64)))
        assert colour_in(server, from_user("chat", strip)) == "blue"
