import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import openai
import pytest

from gateway.settings.store import StoreSettings
from tests.gateway.api.support import CALL, RESPONSES_TOOL, post, post_response, response_events
from tests.gateway.store.support import on_disk
from tests.support import user

TOOLS = [RESPONSES_TOOL]


def storing(folder, **more):
    return {"store": StoreSettings(folder, **more)}


def result_of(response):
    return {"type": "function_call_output", "call_id": response.output[0].call_id, "output": "3"}


def padded(padding):
    """An input that takes room in the store, and none in the prompt."""
    return [user([{"type": "input_text", "text": "Hi", "padding": padding}])]


def test_a_chain_gives_the_prompt_that_a_replay_does(serve, tmp_path, stream):
    gateway = serve(CALL, "It is cold.", settings=storing(tmp_path))
    added = {
        "type": "additional_tools",
        "tools": [{"type": "namespace", "name": "functions", "tools": TOOLS}],
    }
    items, previous = [], None
    for turn in range(4):
        new = [result_of(previous)] if turn % 2 else [added, user(f"Question {turn}")]
        previous = gateway.client.responses.create(
            model="m",
            instructions=f"Rule {turn}",
            input=new,
            previous_response_id=previous and previous.id,
            stream=stream,
        )
        previous = list(previous)[-1].response if stream else previous
        replay = items + new
        items = replay + [item.to_dict() for item in previous.output]
    post_response(gateway, instructions="Rule 3", input=replay)
    assert gateway.jobs[-1] == gateway.jobs[-2]
    counted = post(gateway, "responses/input_tokens", previous_response_id=previous.id).json()
    assert counted["input_tokens"] > len(gateway.jobs[-1].prompt)


def test_the_files_of_a_server_that_never_shut_down_continue_a_conversation(
    serve, tmp_path, prompt_of
):
    first = serve(CALL, settings=storing(tmp_path / "live"))
    response = first.client.responses.create(model="m", input="Weather?", tools=TOOLS)
    second = serve(settings=storing(shutil.copytree(tmp_path / "live", tmp_path / "copy")))
    post_response(second, input=[result_of(response)], previous_response_id=response.id)
    assert "Weather?" in prompt_of(second)
    assert CALL in prompt_of(second)


def test_retrieve_and_delete_are_for_the_key_that_made_the_response(serve, tmp_path):
    gateway = serve(settings=storing(tmp_path))
    keys = ("my-secret-key", "their-secret-key")
    mine, theirs = (gateway.client.with_options(api_key=key).responses for key in keys)
    made = list(mine.create(model="m", input="A private matter", stream=True))[-1].response
    reference = {"type": "item_reference", "id": made.output[0].id}
    attempts = [
        lambda responses: responses.retrieve(made.id),
        lambda responses: responses.create(model="m", input="Hi", previous_response_id=made.id),
        lambda responses: responses.create(model="m", input=[reference]),
        lambda responses: responses.delete(made.id),
    ]
    for attempt in attempts:
        with pytest.raises(openai.NotFoundError, match="another key, was deleted"):
            attempt(theirs)
    assert mine.retrieve(made.id) == made
    assert b"A private matter" in on_disk(tmp_path)
    assert b"secret-key" not in on_disk(tmp_path)
    mine.delete(made.id)
    assert b"A private matter" not in on_disk(tmp_path)
    for attempt in attempts:
        with pytest.raises(openai.NotFoundError):
            attempt(mine)


def test_an_item_reference_stands_for_the_item_once(serve, tmp_path, prompt_of):
    gateway = serve(CALL, settings=storing(tmp_path))
    create = gateway.client.responses.create
    made = create(model="m", input="Hi", tools=TOOLS)
    reference = {"type": "item_reference", "id": made.output[0].id}
    create(model="m", input=[user("Hi"), reference, result_of(made)])
    assert CALL in prompt_of(gateway)
    with pytest.raises(openai.NotFoundError, match="repeats"):
        create(model="m", input=[reference, reference])


def test_store_false_writes_nothing(serve, tmp_path):
    gateway = serve(settings=storing(tmp_path))
    made = post_response(gateway, input="A private matter", store=False).json()
    error = post_response(gateway, previous_response_id=made["id"]).json()["error"]
    assert (error["code"], error["param"]) == (
        "previous_response_not_found",
        "previous_response_id",
    )
    assert "store: false" in error["message"]
    assert b"A private matter" not in on_disk(tmp_path)


def test_a_server_without_a_store_says_so(serve):
    gateway = serve(settings={"store": None})
    made = post_response(gateway, store=True).json()
    refusal = post_response(gateway, previous_response_id=made["id"])
    assert (made["store"], refusal.status_code) == (False, 404)
    assert "--no-store" in refusal.json()["error"]["message"]


def test_a_response_that_cannot_be_stored_is_not_reported_as_completed(serve, tmp_path):
    gateway = serve(settings=storing(tmp_path, max_mib=0.1))
    fields = {"input": padded("x" * 200_000)}
    assert post_response(gateway, **fields).status_code == 413
    failed = response_events(post_response(gateway, stream=True, **fields))[-1]
    assert "store: false" in failed.response.error.message


def test_a_store_of_the_first_schema_version_is_continued(serve, tmp_path, prompt_of):
    with closing(sqlite3.connect(tmp_path / "responses.sqlite3")) as database:
        database.executescript(Path(__file__).with_name("store_version_1.sql").read_text())
    gateway = serve(settings=storing(tmp_path))
    post_response(gateway, previous_response_id="resp_b").raise_for_status()
    places = [prompt_of(gateway).index(t) for t in ("cold?", "get_weather", "3 degrees", "It is.")]
    assert places == sorted(places)


def test_metadata_has_the_limits_that_openai_documents(serve):
    gateway = serve()
    fullest = {f"{number:潮>64}": "潮" * 512 for number in range(16)}
    assert post_response(gateway, metadata=fullest).json()["metadata"] == fullest
    for metadata, words in [
        ({**fullest, "one": "more"}, "at most 16 items"),
        ({"k" * 65: ""}, "at most 64 characters"),
        ({"k": "v" * 513}, "at most 512 characters"),
        ({"k": ["v"]}, "valid string"),
        ({"k": 7}, "valid string"),
    ]:
        refusal = post_response(gateway, metadata=metadata)
        error = refusal.json()["error"]
        assert (refusal.status_code, error["param"].partition(".")[0]) == (400, "metadata")
        assert words in error["message"]


def test_a_chain_may_hold_no_more_values_than_a_body(serve, tmp_path):
    gateway, id = serve(settings=storing(tmp_path)), None
    for _ in range(2):
        made = post_response(gateway, input=padded([0] * 130_000), previous_response_id=id)
        id = made.json()["id"]
    refusal = post_response(gateway, previous_response_id=id)
    assert (refusal.status_code, "250,000 JSON values" in refusal.text) == (413, True)


def test_a_damaged_response_is_named_as_such_and_can_be_deleted(serve, tmp_path):
    gateway = serve(settings=storing(tmp_path))
    responses = gateway.client.responses
    made = responses.create(model="m", input="Hi")
    with closing(sqlite3.connect(tmp_path / "responses.sqlite3")) as database, database:
        database.execute("UPDATE responses SET output = zeroblob(9), body = zeroblob(9)")
    for attempt in [
        lambda: responses.retrieve(made.id),
        lambda: responses.create(model="m", input="Hi", previous_response_id=made.id),
        lambda: responses.create(
            model="m", input=[{"type": "item_reference", "id": made.output[0].id}]
        ),
    ]:
        with pytest.raises(openai.InternalServerError, match="its data is corrupt"):
            attempt()
    responses.delete(made.id)
