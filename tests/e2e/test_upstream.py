import time
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from tests.e2e.test_real_models import ESSAY, EngineContract
from tests.serving import CHAT
from tests.support import metric, user, wait_until

pytestmark = pytest.mark.e2e


@pytest.fixture(scope="class")
def arguments(upstream):
    return f"--upstream {upstream} --upstream-api-key sesame --workers 2"


def workers(server):
    alive = (child for child in server.process.children() if child.status() != "zombie")
    return [child for child in alive if "spawn_main" in str(child.cmdline())]


@contextmanager
def stopped(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


class TestGraniteUpstream(EngineContract):
    def test_an_adapter_is_listed_and_picked_by_name(self, server):
        def answer(model):
            request = {**ESSAY, "model": model, "temperature": 0, "max_tokens": 4}
            return server.client.chat.completions.create(**request).choices[0].message.content

        assert [model.id for model in server.client.models.list()] == ["m", "noise"]
        assert answer("m") == answer("m") != answer("noise")

    def test_a_repeated_prompt_reports_cached_tokens(self, server):
        request = {"model": "m", "messages": [user("tide " * 150)], "max_tokens": 1}
        usages = [server.client.chat.completions.create(**request).usage for _ in range(2)]
        assert [usage.prompt_tokens_details.cached_tokens > 0 for usage in usages] == [False, True]

    def test_a_client_that_leaves_frees_the_upstream(self, server, upstream):
        before = metric(upstream, "vllm:generation_tokens_total")
        with server.client.chat.completions.create(**ESSAY, stream=True, logit_bias={0: 100}) as s:
            next(s)
        # vLLM's gauge moves only when the engine takes a step.
        server.client.chat.completions.create(**ESSAY, max_tokens=2)
        wait_until(lambda: metric(upstream, "vllm:num_requests_running") == 0)
        assert metric(upstream, "vllm:generation_tokens_total") - before < 500

    def test_metrics_are_summed_over_workers_and_outlive_them(self, server):
        def served():
            return metric(server.url, "callgate_requests_total", status="ok")

        before, (first, second) = served(), workers(server)
        # A new connection goes to the worker that is not stopped.
        for worker in (first, second):
            with stopped(worker):
                httpx.post(server.url + CHAT, json={**ESSAY, "max_tokens": 1}, timeout=60)
        wait_until(lambda: served() == before + 2)

        endless = {**ESSAY, "stream": True, "logit_bias": {0: 100}}
        with ExitStack() as stack:
            with stopped(second):
                stack.enter_context(httpx.stream("POST", server.url + CHAT, json=endless))
            assert metric(server.url, "callgate_requests_in_flight") == 1
            # It dies while the supervisor waits for its heartbeat.
            first.suspend()
            time.sleep(1)
            first.kill()
            wait_until(lambda: len({*workers(server)} - {first}) == 2)
        wait_until(lambda: metric(server.url, "callgate_requests_in_flight") == 0)
        assert served() == before + 2
