"""The upstream engine against a stand-in for vLLM that can misbehave."""

import asyncio
import json
import pickle
from dataclasses import dataclass, field

import pytest
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from transformers import AutoTokenizer

from gateway.cli.serve import parse_serve_arguments
from gateway.engines.protocol import Delta, Logprobs, Sampling
from gateway.errors import RequestError, StartupError
from tests.serving import free_port, in_thread
from tests.support import GRANITE, wait_until

DONE, HANG, BREAK, COMMENT, PAUSE = "[DONE]", "hang", "break", "comment", "pause"
CARDS = [
    {"id": "base", "root": "org/base", "max_model_len": 4096},
    {"id": "sql", "parent": "base"},
]


def chunk(*tokens, finish=None, **more):
    choice = {"text": "\u2028" * len(tokens), "token_ids": tokens, "finish_reason": finish}
    return {"choices": [{**choice, "logprobs": None, **more}], "usage": None}


def failure(code):
    return {"error": {"message": "from inside", "code": code}}


WHOLE = [chunk(5), chunk(6, finish="stop"), DONE]


@dataclass
class Vllm:
    tokenize: object
    # A status or a list of events for each request that comes after the start-up checks.
    replies: list = field(default_factory=list)
    holds_grammar: object = lambda prompt: True
    cards: object = field(default_factory=lambda: CARDS)
    statuses: dict = field(default_factory=lambda: {"health": 200, "models": 200})
    requests: list = field(default_factory=list)
    streaming: int = 0
    url: str = ""

    def app(self):
        app = FastAPI()
        app.get("/v1/models")(lambda: JSONResponse({"data": self.cards}, self.statuses["models"]))
        app.get("/health")(lambda: Response(status_code=self.statuses["health"]))
        app.post("/v1/completions")(self.complete)
        return app

    async def complete(self, request: Request):
        body = await request.json()
        if isinstance(body["prompt"], str):
            return StreamingResponse(self.play(self.answer_check(body)))
        self.requests.append({**request.headers, **body})
        reply = self.replies.pop(0)
        if isinstance(reply, int):
            return JSONResponse(failure(reply), reply)
        return StreamingResponse(self.play(reply))

    def answer_check(self, body):
        text = "Hi there"
        if "structured_outputs" in body and self.holds_grammar(body["prompt"]):
            text = json.loads(body["structured_outputs"]["structural_tag"])["format"]["value"]
        prompt = self.tokenize(body["prompt"])
        return [chunk(*self.tokenize(text), 0, finish="stop", prompt_token_ids=prompt), DONE]

    async def play(self, events):
        self.streaming += 1
        try:
            for event in events:
                if event == BREAK:
                    raise ConnectionAbortedError
                if event in (COMMENT, PAUSE):
                    await asyncio.sleep(0.1)
                    yield b": keep-alive\n\n" if event == COMMENT else b""
                    continue
                await asyncio.sleep(60 if event == HANG else 0)
                data = event if event == DONE else json.dumps(event, ensure_ascii=False)
                line = f": comment\n\ndata: {data}\n\n".encode()
                yield line[:30]
                yield line[30:]
        finally:
            self.streaming -= 1

    def engine(self, flags=""):
        return engine_for(f"{self.url}/v1/ {flags}")


def engine_for(line):
    factory, args = parse_serve_arguments(f"{GRANITE} --upstream {line}".split())
    return factory(args)


@pytest.fixture
def vllm(granite, monkeypatch):
    # Loading it again for each test would take most of their time.
    monkeypatch.setattr(AutoTokenizer, "from_pretrained", lambda *_, **__: granite)
    vllm = Vllm(granite.encode)
    with in_thread(uvicorn.Config(vllm.app(), log_config=None)) as port:
        vllm.url = f"http://127.0.0.1:{port}"
        yield vllm


def generate(engine, tag=None, **sampling):
    """The deltas, then the error's status if there was one, and whether it quotes the upstream."""

    async def collect():
        items = []
        try:
            async for delta in engine.generate([1, 2], tag, Sampling(9, **sampling)):
                items.append(delta)
        except RequestError as error:
            items.append((error.status, "quoted") if "from inside" in str(error) else error.status)
        return items

    return asyncio.run(collect())


def test_ids_tag_sampling_and_key_go_up_and_deltas_come_back(vllm):
    engine = vllm.engine("--upstream-api-key sesame")
    info = engine.start()
    assert (info.context_length, info.adapters) == (4096, ("sql",))
    top = {"top_logprobs": [{"token_id:5": -2.0, "token_id:7": -0.5}]}
    usage = {"choices": [], "usage": {"prompt_tokens_details": {"cached_tokens": 16}}}
    vllm.replies = [[chunk(5, logprobs=top), chunk(6, 8, finish="length"), usage, DONE], WHOLE]
    assert generate(engine, "TAG", logprobs=1, logit_bias={3: 1.5}, seed=0, model="alias") == [
        Delta([5], logprobs=[Logprobs(-2.0, [(7, -0.5)])]),
        Delta([6, 8], "length", cached_tokens=16),
    ]
    expected = {
        "authorization": "Bearer sesame",
        "model": "base",
        "prompt": [1, 2],
        "structured_outputs": {"structural_tag": "TAG"},
        "logit_bias": {"3": 1.5},
        "max_tokens": 9,
        "seed": 0,
    }
    assert {name: vllm.requests[0][name] for name in expected} == expected
    generate(pickle.loads(pickle.dumps(engine)), model="sql")
    assert vllm.requests[1]["model"] == "sql"


def test_the_operators_generation_settings_apply(vllm):
    overrides = '{"temperature":0.25,"max_new_tokens":50}'
    info = vllm.engine(f"--max-model-len 512 --override-generation-config {overrides}").start()
    assert (info.context_length, info.max_output_tokens) == (512, 50)
    assert info.sampling_defaults == {"temperature": 0.25, "max_tokens": 50}


@pytest.mark.parametrize("fault", [429, 500, 503, [BREAK], [], [failure(500), DONE]], ids=str)
def test_a_fault_before_the_first_token_is_retried(vllm, fault):
    vllm.replies = [fault, WHOLE]
    assert generate(vllm.engine()) == [Delta([5]), Delta([6], "stop")]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ([BREAK], 502),
        ([], 502),
        ([DONE], 502),
        ([failure(500), DONE], 502),
        ([{"error": "from a proxy"}, DONE], 502),
        ([chunk(finish="abort"), DONE], 500),
        ([HANG], 504),
    ],
    ids=["broken", "closed", "no-reason", "error", "foreign", "abort", "silent"],
)
def test_a_fault_after_the_first_token_is_an_error_and_never_retried(vllm, ending, status):
    vllm.replies = [[chunk(5), *ending], WHOLE]
    assert generate(vllm.engine("--upstream-timeout 1")) == [Delta([5]), status]
    assert len(vllm.requests) == 1


@pytest.mark.parametrize(
    "faulty",
    [
        {"choices": [{"text": "Hi", "finish_reason": "stop"}]},
        *(chunk(token_ids=ids) for ids in (None, 5, "56", {"5": 6}, [[5]])),
        *(chunk(token) for token in ("5", 5.0, True, None, -1, 2**32)),
        chunk(text="Hi"),
        chunk(5, finish=["stop"]),
        chunk(*range(10)),
        {"choices": [5]},
        {"choices": [], "usage": {"prompt_tokens_details": {"cached_tokens": "16"}}},
        chunk(5, logprobs={"top_logprobs": []}),
        chunk(5, logprobs={"top_logprobs": [{"Hi": -1.0}]}),
        chunk(5, logprobs={"top_logprobs": [{"token_id:6": -1.0}]}),
        chunk(5, logprobs={"top_logprobs": [{"token_id:5": None}]}),
    ],
    ids=json.dumps,
)
def test_a_chunk_that_vllm_would_not_send_is_a_502(vllm, faulty):
    vllm.replies = [[chunk(5), faulty, *WHOLE]]
    assert generate(vllm.engine()) == [Delta([5]), 502]


def test_a_completion_without_any_token_is_a_502(vllm):
    vllm.replies = [[chunk(finish="stop"), DONE]]
    assert generate(vllm.engine()) == [502]


@pytest.mark.parametrize(
    "idling", [[COMMENT], [PAUSE, chunk()], [PAUSE, {"choices": []}]], ids=json.dumps
)
def test_only_a_token_resets_the_timeout(vllm, idling):
    vllm.replies = [[chunk(5), *idling * 30, *WHOLE]]
    assert generate(vllm.engine("--upstream-timeout 1")) == [Delta([5]), 504]
    wait_until(lambda: vllm.streaming == 0, seconds=1)


def test_the_timeout_counts_neither_the_whole_stream_nor_a_slow_reader(vllm):
    async def read_slowly():
        deltas = vllm.engine("--upstream-timeout 1").generate([1], None, Sampling(9))
        await anext(deltas)
        await asyncio.sleep(1.1)
        return [delta async for delta in deltas]

    vllm.replies = [[chunk(4), *[PAUSE] * 14, *WHOLE]]
    assert asyncio.run(read_slowly()) == [Delta([5]), Delta([6], "stop")]


@pytest.mark.parametrize(
    ("reply", "status", "attempts"),
    [
        (400, (400, "quoted"), 1),
        ([failure(400)], (400, "quoted"), 1),
        (401, 502, 1),
        (404, 502, 1),
        (429, 503, 2),
    ],
    ids=str,
)
def test_refusals_reach_the_client_as_whose_fault_they_are(vllm, reply, status, attempts):
    vllm.replies = [reply] * 3
    assert generate(vllm.engine("--upstream-retries 1")) == [status]
    assert len(vllm.requests) == attempts


@pytest.mark.parametrize("events", [[HANG], [chunk(5), HANG]], ids=["waiting", "generating"])
def test_leaving_aborts_upstream(vllm, events):
    async def leave():
        async def read():
            return [delta async for delta in vllm.engine().generate([1], None, Sampling(9))]

        reading = asyncio.create_task(read())
        await asyncio.to_thread(wait_until, lambda: vllm.streaming == 1)
        reading.cancel()
        await asyncio.to_thread(wait_until, lambda: vllm.streaming == 0)
        return reading.cancelled()

    vllm.replies = [events]
    assert asyncio.run(leave())


def test_an_upstream_that_is_down_makes_the_gateway_unready_but_not_dead(vllm):
    # The last two are a router's with one dead server, before and after it has noticed.
    for health, models in [(200, 200), (200, 500), (503, 200)]:
        vllm.statuses = {"health": health, "models": models}
        assert asyncio.run(vllm.engine().is_ready())
    vllm.statuses = {"health": 503, "models": 503}
    absent = engine_for(f"http://user:sesame@127.0.0.1:{free_port()} --upstream-retries 0")
    for engine in (vllm.engine(), absent):
        assert (asyncio.run(engine.is_healthy()), asyncio.run(engine.is_ready())) == (True, False)
    assert generate(absent) == [503]
    with pytest.raises(StartupError, match="cannot be reached") as refusal:
        absent.start()
    assert "sesame" not in str(refusal.value) + absent.description


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"holds_grammar": lambda prompt: False}, "--reasoning-parser"),
        ({"holds_grammar": lambda prompt: "<think>" not in prompt}, "--reasoning-parser"),
        ({"cards": [{"id": "gpt"}]}, "lists no model"),
        ({"cards": None}, "no list of models"),
    ],
)
def test_start_up_refuses_an_upstream_that_would_answer_wrongly(vllm, fault, words):
    vars(vllm).update(fault)
    with pytest.raises(StartupError, match=words):
        vllm.engine().start()


def test_start_up_notices_a_single_added_token(vllm, granite):
    vllm.tokenize = lambda text: granite.encode(text.replace("<tool_call>", "<tool-call>"))
    with pytest.raises(StartupError, match=r"tokenizer is not that of .* calls org/base"):
        vllm.engine().start()


@pytest.mark.parametrize(
    "url", ["localhost:8001", "ftp://localhost", "http://", "http://localhost:port"]
)
def test_a_bad_url_is_named(url):
    with pytest.raises(StartupError, match="needs a URL"):
        engine_for(url)
