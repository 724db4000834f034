import httpx
import pytest

from gateway.api.completions.body import CompletionBody
from gateway.settings.http import Access, HttpSettings
from tests.gateway.api.test_vllm_fields import unheeded
from tests.support import metric, user, weather_tool


def complete(gateway, stream=False, **fields):
    """Each choice's text and finish reason, and the usage."""
    options = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
    reply = gateway.client.completions.create(model="m", **{"prompt": "One,", **options, **fields})
    choices, usage = {}, None
    for part in reply if stream else [reply]:
        usage = part.usage or usage
        for choice in part.choices:
            text = choices.get(choice.index, ("",))[0]
            choices[choice.index] = (text + choice.text, choice.finish_reason)
    return [choices[index] for index in sorted(choices)], usage


def post(gateway, path, **body):
    return httpx.post(gateway.url + path, json=body)


def test_text_is_continued_as_it_stands(serve, granite, stream):
    output = " two <tool_call> 🫖\n"
    gateway = serve(output)
    choices, usage = complete(gateway, stream, prompt="<|end_of_text|>One,")
    assert choices == [(output, "stop")]
    job = gateway.jobs[0]
    assert (job.prompt, job.tag) == ([granite.eos_token_id, *granite.encode("One,")], None)
    assert (usage.prompt_tokens, usage.completion_tokens) == (3, len(granite.encode(output)) + 1)
    assert (
        metric(gateway.url, "callgate_tokens_total", request_type="completions", kind="prompt") == 3
    )


def test_each_prompt_has_n_choices_with_their_own_seeds(serve, granite, stream):
    gateway = serve(lambda job: f" {granite.decode(job.prompt)}{job.sampling.seed}!")
    choices, usage = complete(gateway, stream, prompt=["a", "b"], n=2, seed=7, echo=True)
    assert [text for text, _ in choices] == ["a a7!", "a a8!", "b b7!", "b b8!"]
    assert usage.prompt_tokens == 2


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"stop": "o th"}, (" tw", "stop")),
        ({"stop": ["four!"]}, (" two three four", "stop")),
        ({"max_tokens": 1}, (" two", "length")),
        ({"stop": " t", "extra_body": {"min_tokens": 1}}, (" two", "stop")),
    ],
)
def test_what_ends_it(serve, stream, fields, expected):
    assert complete(serve(" two three four"), stream, **fields)[0] == [expected]


def test_the_token_limit_is_16_unless_it_is_null(serve):
    gateway = serve()
    for fields in ({}, {"max_tokens": None}):
        post(gateway, "/v1/completions", prompt=[5, 6], **fields)
    assert [job.sampling.max_tokens for job in gateway.jobs] == [16, 2046]


def test_logprobs_and_token_ids(serve, granite):
    fields = {"prompt": [5], "logprobs": 1, "return_token_ids": True, "max_tokens": 2}
    choice = post(serve(" two three"), "/v1/completions", **fields).json()["choices"][0]
    assert choice["logprobs"] == {
        "tokens": [" two", " three"],
        "token_logprobs": [0, 0],
        "top_logprobs": [{" two": 0}, {" three": 0}],
        "text_offset": [0, 4],
    }
    assert (choice["prompt_token_ids"], choice["token_ids"]) == ([5], granite.encode(" two three"))


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/v1/completions", {"prompt": ""}, "empty"),
        ("/v1/completions", {"prompt": []}, "prompt"),
        ("/v1/completions", {"prompt": [10**7]}, "vocabulary"),
        ("/v1/completions", {"prompt": [5] * 2048}, "context length"),
        ("/v1/completions", {"prompt": "a " * 10**6}, "context length"),
        ("/v1/completions", {"prompt": "a", "suffix": "b"}, "suffix"),
        ("/v1/completions", {"prompt": "a", "echo": True, "logprobs": 0}, "echo"),
        ("/v1/completions", {"prompt": "a", "use_beam_search": True}, "use_beam_search"),
        ("/v1/completions", {"prompt": ["a"] * 9, "n": 128}, "at most 1024"),
        ("/tokenize", {}, "either prompt or messages"),
        ("/detokenize", {"tokens": [10**7]}, "vocabulary"),
    ],
)
def test_what_cannot_be_served_is_named(serve, path, body, words):
    reply = post(serve(), path, **body)
    assert (reply.status_code, words in reply.json()["error"]["message"]) == (400, True)


def test_tokenize_gives_the_prompt_that_is_served(serve):
    gateway, body = serve(), {"messages": [user("Hi <|end_of_text|>")], "tools": [weather_tool()]}
    gateway.post(**body)
    reply, prompt = post(gateway, "/tokenize", **body).json(), gateway.jobs[0].prompt
    assert (reply["tokens"], reply["count"], reply["max_model_len"]) == (prompt, len(prompt), 2048)


def test_text_beyond_the_context_is_tokenized_and_comes_back(serve):
    gateway, text = serve(), "One, 🫖<|end_of_text|>" * 1000
    reply = post(gateway, "/tokenize", prompt=text, return_token_strs=True).json()
    assert (reply["count"] > 2048, reply["token_strs"][0]) == (True, "One")
    assert post(gateway, "/detokenize", tokens=reply["tokens"]).json() == {"prompt": text}


def test_a_key_guards_them_and_parts_their_caches(serve):
    gateway = serve(settings={"http": HttpSettings(Access(("a", "b")))})
    for path in ("/v1/completions", "/tokenize", "/detokenize", "/version"):
        assert post(gateway, path, prompt="a").status_code == 401
    for key in "ab":
        httpx.post(
            f"{gateway.url}/v1/completions", json={"prompt": "a"}, headers={"x-api-key": key}
        )
    assert len({job.sampling.cache_salt for job in gateway.jobs}) == 2


def test_no_field_of_the_installed_vllm_is_ignored_silently():
    from vllm.entrypoints.openai.completion.protocol import CompletionRequest

    assert unheeded(CompletionRequest, CompletionBody) == []
