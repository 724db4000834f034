import asyncio
import signal
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import asyncpg
import httpx
import psutil
import pytest

from gateway.errors import RequestError, StartupError
from gateway.settings.store import URL_VARIABLE, StoreSettings
from gateway.store import responses
from gateway.store.opening import check_store
from tests.gateway.api.support import post_response
from tests.gateway.store.support import opened
from tests.postgres import PASSWORD
from tests.processes import SERVING, running
from tests.serving import free_port
from tests.support import wait_until

OTHER_SESSIONS = (
    "FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
)


@pytest.fixture
def settings(tmp_path, url):
    return StoreSettings(tmp_path / "unused", url=url)


def test_replicas_that_start_together_create_the_tables_once(settings):
    async def start():
        await asyncio.gather(*(check_store(settings) for _ in range(6)))

    asyncio.run(start())
    assert not settings.folder.exists()


def test_start_up_names_what_is_wrong_and_never_the_password(postgres, url, tmp_path):
    asyncio.run(check_store(StoreSettings(tmp_path, url=url)))
    postgres.sql(url, "UPDATE callgate_schema SET version = 99")
    bare = url.replace(f":{PASSWORD}", "")
    for faulty, words in [
        (url, "version 99, needs a later callgate"),
        (url.replace(PASSWORD, f"not-{PASSWORD}"), "password authentication failed"),
        (f"{bare}?password=not-{PASSWORD}", "password authentication failed"),
        (f"{bare}?password=x&{PASSWORD}", "an option that is not valid"),
        (postgres.url("absent"), '"absent" does not exist'),
        (url.replace(f":{postgres.port}/", f":{free_port()}/"), "Connect call failed"),
    ]:
        with pytest.raises(StartupError, match=rf"in postgresql://127.0.0.1:.*{words}") as refusal:
            asyncio.run(check_store(StoreSettings(tmp_path, url=faulty)))
        assert PASSWORD not in "".join(traceback.format_exception(refusal.value))


def test_a_full_disk_is_named_and_delete_goes_on(postgres, settings):
    with opened(settings) as store:
        store.add("a")
        postgres.sql(
            settings.url,
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full;"
            " END'; CREATE TRIGGER no_room BEFORE INSERT ON callgate_responses"
            " EXECUTE FUNCTION no_room()",
        )
        with pytest.raises(RequestError, match="its disk is full"):
            store.add("b", "a")
        store.delete("key", "a")
    assert postgres.sql(settings.url, "SELECT sum(bytes) FROM callgate_conversations") == "0"


def test_a_delete_beside_a_backup_holds_up_nobody(settings):
    with opened(settings) as store:
        store.add("a")
        backup = store.begin(asyncpg.connect(settings.url)).result()
        snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM callgate_responses"
        store.begin(backup.execute(snapshot)).result()
        store.delete("key", "a")
        store.add("b", key="other")
        assert store.begin(backup.fetchval("SELECT id FROM callgate_responses")).result() == "a"
        store.begin(backup.close()).result()


def test_a_connection_that_stops_answering_is_given_up(postgres, settings, monkeypatch):
    with opened(settings) as store:
        store.add("a")
        store.sweep()
        pids = postgres.sql(settings.url, f"SELECT pid {OTHER_SESSIONS}").split()
        sessions = [psutil.Process(int(pid)) for pid in pids]
        monkeypatch.setattr(responses, "PATIENCE_SECONDS", 0.3)
        try:
            for session in sessions:
                session.suspend()
            for _ in sessions:
                with pytest.raises(RequestError, match="did not answer in time"):
                    store.turns("a")
            monkeypatch.undo()
            assert store.turns("a") == ["a"]
        finally:
            for session in sessions:
                session.resume()


def test_two_gateways_share_conversations_and_lose_nothing_to_a_kill_or_a_crash(
    postgres, settings, serve, granite, tmp_path
):
    """One gateway is in this process, and the other in one that can be killed."""
    here = serve(settings={"store": settings})
    command = [sys.executable, "-m", "benchmarks.scripted_server", "0", "2"]
    chains, refusals = [[] for _ in range(4)], []

    def converse(chain, urls):
        with httpx.Client(headers={"x-api-key": "none"}, timeout=20) as client:
            for turn in count():
                body = {
                    "input": f"<{turn}>",
                    "previous_response_id": chain[-1][0] if chain else None,
                }
                try:
                    reply = client.post(f"{urls[len(chain) % 2]}/v1/responses", json=body)
                except httpx.TransportError:
                    return
                if reply.is_success:
                    chain.append((reply.json()["id"], body["input"], reply.content))
                else:
                    refusals.append((reply.status_code, reply.json()["error"]["code"]))
                    time.sleep(0.05)

    def wait_for_turns():
        goal = max(map(len, chains)) + 4
        wait_until(lambda: min(map(len, chains)) >= goal)

    with (
        ThreadPoolExecutor(len(chains)) as pool,
        running(command, tmp_path / "there", **{URL_VARIABLE: settings.url}) as there,
    ):
        urls = [here.url, there.wait_for(SERVING)[1]]
        clients = [pool.submit(converse, chain, urls) for chain in chains]
        wait_for_turns()
        assert refusals == []
        postgres.crash()
        try:
            wait_until(lambda: len(refusals) >= 8)
        finally:
            postgres.start()
        wait_for_turns()
        there.process.kill()
        assert there.process.wait() == -signal.SIGKILL
        for client in clients:
            client.result()

    assert set(refusals) == {(503, "store_unreachable")}
    assert PASSWORD not in there.log.read_text()
    for chain in chains:
        for id, _, body in chain:
            assert here.client.responses.with_raw_response.retrieve(id).content == body
        post_response(here, previous_response_id=chain[-1][0]).raise_for_status()
        prompt = granite.decode(here.jobs[-1].prompt)
        places = [prompt.index(text) for _, text, _ in chain]
        assert places == sorted(places)
