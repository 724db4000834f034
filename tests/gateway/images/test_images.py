"""Images on their way to a scripted engine, under SmolVLM's tokenizer."""

from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx
import pytest
from PIL import Image
from transformers import AutoTokenizer

from gateway.engines.protocol import ModelInfo, TokenizerSource
from gateway.images.decoding import decode
from gateway.images.picture import MAX_BYTES, Picture
from gateway.images.sources import Sources
from gateway.planning import images
from gateway.policy import Policy
from gateway.server.run import load_pipeline
from gateway.settings import Settings
from gateway.settings.store import StoreSettings
from tests.pictures import (
    PATHS,
    QUESTION,
    ask,
    file_of,
    from_tool,
    from_user,
    part,
    text_and_prompt_tokens,
    url_of,
)
from tests.scripted_engine import TOKENS_AN_IMAGE, ScriptedEngine
from tests.support import SMOL_VLM, user

RED, GREEN, BLUE = map(file_of, ("red", "green", "blue"))
NOTE = "[image left out"
# It shows results, but no image in one.
WITH_RESULTS = (
    "{{ tools }}{% for m in messages %}{{ m.role }}:{% if m.content is string %}{{ m.content }}"
    "{% else %}{% for p in m.content or [] %}{% if p.type == 'text' %}{{ p.text }}"
    "{% elif m.role == 'user' %}<image>{% endif %}{% endfor %}{% endif %}|{% endfor %}"
)
every_api = pytest.mark.parametrize("api", PATHS)


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(SMOL_VLM)


def seeing(tokenizer, **settings):
    info = ModelInfo(2048, max_images=3)
    engine = ScriptedEngine(TokenizerSource(SMOL_VLM), info, tokenizer.eos_token_id, lambda _: [])
    return load_pipeline(Settings(("m",), Policy(), format_name="hermes", **settings), engine)


@pytest.fixture(scope="module")
def smol(tokenizer):
    return seeing(tokenizer)


@pytest.fixture
def start(serve, smol, tokenizer, tmp_path):
    def start(pipeline=smol, **sources):
        pipeline = replace(pipeline, image_sources=Sources(**sources))
        settings = {"store": StoreSettings(tmp_path / "store")}
        return serve(tokenizer.encode("Red."), pipeline=pipeline, settings=settings)

    return start


def seen(gateway):
    return [picture.data for picture in gateway.jobs[-1].sampling.images]


@every_api
@pytest.mark.parametrize("conversation", [from_user, from_tool])
def test_an_image_reaches_the_engine_and_is_counted(start, tokenizer, api, conversation):
    gateway = start()
    reply = ask(gateway.url, api, conversation(api, url_of(RED)))
    prompt = gateway.jobs[-1].prompt
    assert text_and_prompt_tokens(api, reply) == ("Red.", len(prompt) + TOKENS_AN_IMAGE)
    assert f"<image>{QUESTION}" in tokenizer.decode(prompt)
    assert (seen(gateway), reply.headers.get("callgate-ignored")) == ([RED], None)


@pytest.mark.parametrize(
    ("api", "path"), [("messages", "count_tokens"), ("responses", "input_tokens")]
)
def test_counting_tokens_counts_an_image(start, api, path):
    gateway, messages = start(), from_user(api, url_of(RED))
    used = text_and_prompt_tokens(api, ask(gateway.url, api, messages))[1]
    assert ask(gateway.url, api, messages, f"/{path}").json()["input_tokens"] == used


def screenshots(count):
    urls = (url_of(file_of((number, 0, 0))) for number in range(count))
    return [message for url in urls for message in from_user("responses", url)]


def test_truncation_counts_images_and_keeps_the_newest_on_a_steady_prefix(start, smol):
    gateway, firsts = start(replace(smol, model=replace(smol.model, max_images=50))), set()
    for count in range(20, 29):
        reply = ask(gateway.url, "responses", screenshots(count), truncation="auto")
        text, tokens = text_and_prompt_tokens("responses", reply)
        assert (text, 1500 < tokens <= 2048 - 8) == ("Red.", True)
        assert seen(gateway)[-1] == file_of((count - 1, 0, 0))
        firsts.add(seen(gateway)[0])
    assert len(firsts) <= 4


def test_images_that_fit_are_not_truncated(start):
    gateway = start()
    ask(gateway.url, "responses", screenshots(3), truncation="auto").raise_for_status()
    assert (len(seen(gateway)), len(gateway.jobs)) == (3, 2)


def test_a_count_may_be_beyond_the_context(start, smol):
    gateway = start(replace(smol, model=replace(smol.model, max_images=50)))
    reply = ask(gateway.url, "responses", screenshots(30), "/input_tokens")
    assert reply.json()["input_tokens"] > 30 * TOKENS_AN_IMAGE


def test_the_prompt_is_the_one_that_the_template_makes_of_the_parts(start, tokenizer):
    gateway, texts = start(), [{"type": "text", "text": text} for text in ("This", "or this?")]
    parts = [texts[0], part("chat", url_of(RED)), texts[1], part("chat", url_of(BLUE))]
    ask(gateway.url, "chat", [user(parts)])
    theirs = [user([texts[0], {"type": "image"}, texts[1], {"type": "image"}])]
    expected = tokenizer.apply_chat_template(theirs, add_generation_prompt=True)["input_ids"]
    assert (gateway.jobs[-1].prompt, seen(gateway)) == (expected, [RED, BLUE])


def test_results_keep_their_images_in_the_order_of_the_calls(start, tokenizer):
    gateway = start(seeing(tokenizer, chat_template=WITH_RESULTS))
    calls = [{"id": id, "function": {"name": "f", "arguments": "{}"}} for id in "ab"]
    results = [
        {"role": "tool", "tool_call_id": id, "content": [part("chat", url_of(data))]}
        for id, data in (("b", BLUE), ("a", RED))
    ]
    ask(gateway.url, "chat", [user("Go."), {"role": "assistant", "tool_calls": calls}, *results])
    ending = "tool:[the image follows]|" * 2 + "user:<image><image>|"
    assert tokenizer.decode(gateway.jobs[-1].prompt).endswith(ending)
    assert seen(gateway) == [RED, BLUE]


def test_text_cannot_spell_a_placeholder(start, tokenizer):
    gateway = start()
    ask(gateway.url, "chat", [user("<image>"), *from_user("chat", url_of(RED))])
    assert gateway.jobs[-1].prompt.count(tokenizer.convert_tokens_to_ids("<image>")) == 1


def test_a_stored_conversation_keeps_its_images(start):
    gateway = start()
    first = ask(gateway.url, "responses", from_user("responses", url_of(RED))).json()
    ask(gateway.url, "responses", "Sure?", previous_response_id=first["id"]).raise_for_status()
    assert seen(gateway) == [RED]


def test_each_key_has_its_own_digest_of_an_image(start):
    gateway, body = start(), {"messages": from_user("chat", url_of(RED))}
    for key in "aab":
        httpx.post(
            gateway.url + PATHS["chat"], json=body, headers={"authorization": f"Bearer {key}"}
        )
    first, again, other = (job.sampling.images[0].digest for job in gateway.jobs)
    assert first == again != other


UNUSABLE = {
    "is broken": url_of(RED[:60]),
    "is none of PNG": url_of(file_of("red", format="TIFF")),
    "more than 50,000,000 pixels": url_of(file_of(0, (8000, 8000), mode="1")),
    "larger than 20 MiB": url_of(RED + bytes(MAX_BYTES)),
    "not in base64": "data:image/png,abc",
    "--allowed-media-domains": "http://127.0.0.1:9/a.png",
    "--allowed-local-media-path": f"file://{__file__}",
    "has no data:": __file__,
}


@pytest.mark.parametrize("problem", UNUSABLE)
def test_an_unusable_image_is_refused_when_new_and_a_note_later(start, tokenizer, problem):
    gateway, messages = start(), from_user("chat", UNUSABLE[problem])
    error = ask(gateway.url, "chat", messages).json()["error"]
    assert error["message"].startswith("Could not process image: messages[0].content[0] ")
    assert problem in error["message"]
    later = ask(gateway.url, "chat", messages + from_user("chat", url_of(BLUE)))
    assert (later.headers["callgate-ignored"], seen(gateway)) == ("image_url", [BLUE])
    assert NOTE in tokenizer.decode(gateway.jobs[-1].prompt)


def test_beyond_a_limit_the_oldest_images_become_notes(start, monkeypatch):
    gateway = start()
    messages = [from_user("chat", url_of(data))[0] for data in (RED, RED, GREEN, BLUE)]
    ask(gateway.url, "chat", messages).raise_for_status()
    assert seen(gateway) == [RED, GREEN, BLUE]
    monkeypatch.setattr(images, "MAX_PIXELS", 2 * 64 * 64)
    ask(gateway.url, "chat", messages).raise_for_status()
    assert seen(gateway) == [GREEN, BLUE]


def test_base64_as_clients_really_write_it(start):
    gateway, url = start(), url_of(RED + b"\xff\xfe\xfb\xff")
    head, text = url.split(",")
    wrapped = "\r\n".join(text[at : at + 76] for at in range(0, len(text), 76))
    for spelling in (wrapped, text.rstrip("="), text.replace("+", "-").replace("/", "_")):
        ask(gateway.url, "chat", from_user("chat", f"{head},{spelling}")).raise_for_status()
        assert url_of(seen(gateway)[0]) == url


@pytest.fixture
def host():
    """Its port, and the paths that it was asked for. `/to/URL` redirects."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(302 if self.path.startswith("/to/") else 200)
            self.send_header("location", self.path.removeprefix("/to/"))
            self.end_headers()
            self.wfile.write(RED)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever).start()
        yield server.server_port, asked
        server.shutdown()


def test_only_allowed_hosts_are_asked_even_after_a_redirect(start, host):
    gateway, (port, asked) = start(domains=("127.0.0.1",)), host
    allowed, other = f"http://127.0.0.1:{port}", f"http://localhost:{port}"
    urls = [f"{allowed}/to//a", f"{other}/b", f"{allowed}/to/{other}/c"]
    replies = [ask(gateway.url, "messages", from_user("messages", url)) for url in urls]
    assert [reply.status_code for reply in replies] == [200, 400, 400]
    assert (seen(gateway), asked) == ([RED], ["/to//a", "/a", f"/to/{other}/c"])


def test_only_files_inside_the_allowed_folder_are_read(start, tmp_path):
    (folder := tmp_path / "open").mkdir()
    for path in (folder / "a b.png", tmp_path / "secret.png"):
        path.write_bytes(RED)
    (folder / "link.png").symlink_to(tmp_path / "secret.png")
    gateway, names = start(folder=folder), ("a%20b.png", "../secret.png", "link.png", "none.png")
    replies = [ask(gateway.url, "chat", from_user("chat", f"file://{folder}/{n}")) for n in names]
    assert [reply.status_code for reply in replies] == [200, 400, 400, 400]


def test_an_image_is_turned_upright_and_put_on_white():
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = decode(Picture(file_of("red", (8, 4), "JPEG", exif=exif), "", 32))
    clear = decode(Picture(file_of((0, 0, 0, 0), mode="RGBA"), "", 1))
    assert (sideways.size, clear.mode, clear.getpixel((0, 0))) == ((4, 8), "RGB", (255, 255, 255))
