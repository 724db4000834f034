import httpx
import pytest

from tests.processes import QUICK_DTYPE
from tests.serving import CHAT, HI
from tests.support import SMOL, wait_until

pytestmark = pytest.mark.e2e


@pytest.fixture(scope="class")
def arguments():
    return f"{SMOL} --no-draft --enforce-eager {QUICK_DTYPE} --engine-timeout 10"


def is_healthy(url):
    try:
        return httpx.get(f"{url}/health").is_success
    except httpx.TransportError:
        return False


def test_a_stalled_engine_fails_its_requests_and_health_and_leaves_no_process(server):
    assert is_healthy(server.url)
    children = server.process.children(recursive=True)
    engine = [child for child in children if "VLLM" in child.name()]
    assert engine
    for process in engine:
        process.suspend()
    reply = httpx.post(server.url + CHAT, json=HI, timeout=60)
    assert (reply.status_code, reply.json()["error"]["message"]) == (503, "The engine has died.")
    wait_until(lambda: not is_healthy(server.url))
    assert server.process.wait(60) == 1
    assert "has not finished a step in 10 seconds" in server.log.read_text()
    wait_until(lambda: not any(c.is_running() and c.status() != "zombie" for c in children))
