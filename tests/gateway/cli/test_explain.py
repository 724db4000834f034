import json
import sys

import pytest

from gateway.cli import main
from tests.pictures import QUESTION, file_of, from_user, url_of
from tests.support import GRANITE, SMOL_VLM, accepts, hermes, named, tool, user

PROPERTIES = {"seats": {"type": "integer", "maximum": 4}, "ids": {"uniqueItems": True}}


@pytest.fixture
def explain(tmp_path, monkeypatch, capsys, tokenizer_kept):
    def explain(properties, *flags, **fields):
        body = {"messages": [user("Book 9.")], "tools": [tool("book", {"properties": properties})]}
        file = tmp_path / "request.json"
        file.write_text(json.dumps({**body, "model": GRANITE, **fields}), encoding="utf-8-sig")
        monkeypatch.setattr(sys, "argv", ["callgate", "explain", str(file), *flags])
        monkeypatch.setattr("logging.config.dictConfig", lambda config: None)
        main()
        return capsys.readouterr().out

    return explain


def test_it_shows_the_prompt_the_policy_the_keywords_and_the_tag(explain):
    assert "by validation: maximum, properties, type, uniqueItems" in explain(PROPERTIES)
    text = explain(PROPERTIES, "--tool-strict-level", "parameter")
    assert "user<|end_of_role|>Book 9.<|end_of_text|>" in text
    assert "pinned: book" in text
    assert "by grammar: maximum, properties, type" in text
    assert "by validation: uniqueItems at #/properties/ids" in text
    tag = text.rpartition("== Structural tag\n")[2]
    assert [accepts(tag, hermes("book", {"seats": n})) for n in (4, 9)] == [True, False]
    assert "not checked" in explain(PROPERTIES, "--tool-strict-level", "auto")


def test_it_shows_where_an_image_stands(explain):
    messages = from_user("chat", url_of(file_of("red")))
    text = explain({}, "--model", SMOL_VLM, messages=messages, tools=[])
    assert f"User:<image>{QUESTION}" in text


def test_it_gives_the_error_that_the_server_would(explain):
    with pytest.raises(SystemExit, match=r"answer 400.*'book'.*#/properties/seats/type"):
        explain({}, tools=[tool("book", {"properties": {"seats": {"type": "int"}}}, strict=True)])


@pytest.mark.parametrize(
    "choice",
    [
        "auto",
        "required",
        "none",
        named("book"),
        {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [named("book")]}},
        {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [named("book")]}},
    ],
    ids=str,
)
def test_the_prompt_and_the_tag_are_those_that_the_engine_gets(explain, serve, granite, choice):
    tools = [tool("book", {"properties": PROPERTIES}), tool("pay", {})]
    fields = {"messages": [user("Book 9.")], "tools": tools, "tool_choice": choice}
    gateway = serve()
    gateway.post(**fields, max_tokens=100)
    job, text = gateway.jobs[0], explain({}, **fields)
    prompt = f"== Prompt ({len(job.prompt)} tokens)\n{granite.decode(job.prompt)}"
    assert text.partition("\n\n== Policy")[0] == prompt
    assert text.rpartition("== Structural tag\n")[2] == f"{job.tag}\n"
