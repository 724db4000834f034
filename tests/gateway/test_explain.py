import json
import sys

import pytest

from gateway.cli import main
from tests.support import GRANITE, accepts, hermes, tool, user

PROPERTIES = {"seats": {"type": "integer", "maximum": 4}, "ids": {"uniqueItems": True}}


@pytest.fixture
def explain(tmp_path, monkeypatch, capsys):
    def explain(properties, *flags):
        body = {"messages": [user("Book 9.")], "tools": [tool("book", {"properties": properties})]}
        file = tmp_path / "request.json"
        file.write_text(json.dumps({**body, "model": GRANITE}), encoding="utf-8-sig")
        monkeypatch.setattr(sys, "argv", ["callgate", "explain", str(file), *flags])
        monkeypatch.setattr("logging.config.dictConfig", lambda config: None)
        main()
        return capsys.readouterr().out

    return explain


def test_it_shows_the_prompt_the_policy_the_keywords_and_the_tag(explain):
    text = explain(PROPERTIES)
    assert "user<|end_of_role|>Book 9.<|end_of_text|>" in text
    assert "pinned: book" in text
    assert "by grammar: maximum, properties, type" in text
    assert "by validation: uniqueItems at #/properties/ids" in text
    tag = text.rpartition("== Structural tag\n")[2]
    assert [accepts(tag, hermes("book", {"seats": n})) for n in (4, 9)] == [True, False]
    assert "not pinned" in explain(PROPERTIES, "--tool-strict-level", "auto")


def test_it_gives_the_error_that_the_server_would(explain):
    with pytest.raises(SystemExit, match=r"answer 400.*'book'.*#/properties/seats/type"):
        explain({"seats": {"type": "int"}})
