"""Prometheus series. Every label value is one of ours, never a request's."""

import os
from itertools import product
from typing import Literal, get_args

from prometheus_client import (
    REGISTRY,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector

from gateway.output import Outcome, RepairCause, RepairOutcome, Usage
from gateway.request import Api, Request

Status = Literal["ok", "client_error", "server_error", "disconnected"]

# Where it is set, prometheus-client keeps each process's values in a file in that folder.
SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_REFUSALS = {401: "unauthorized", 403: "forbidden", 413: "too_large", 429: "overloaded"}
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640)


class Metrics:
    def __init__(self, model_name: str) -> None:
        self._model = model_name
        # Our own registry, because vLLM clears every `vllm:` series from the global one.
        self._registry = CollectorRegistry()
        self._invocations = self._counter(
            "vllm:tool_call_parser_invocations",
            "Choices of requests with tools, by whether they returned a call.",
            mode=("streaming", "non_streaming"),
            outcome=("tool_call", "no_tool_call"),
        )
        self._choices = self._counter(
            "callgate_choices",
            "Choices of requests with tools, by what the model wrote.",
            outcome=get_args(Outcome),
        )
        self._repairs = self._counter(
            "callgate_repairs",
            "Calls and answers that were not delivered as written, by why and by how that ended.",
            cause=get_args(RepairCause),
            outcome=get_args(RepairOutcome),
        )
        self._requests = self._counter(
            "callgate_requests", "Requests, by how they ended.", status=get_args(Status)
        )
        self._tokens = self._counter(
            "callgate_tokens",
            "Tokens. The cached ones are counted among the prompt's too.",
            kind=("prompt", "cached", "completion"),
        )
        self._duration = self._histogram(
            "callgate_request_duration_seconds", "Time to the last token of a successful request."
        )
        self._first_token = self._histogram(
            "callgate_time_to_first_token_seconds", "Time to the first token of a request."
        )
        self._refusals = Counter(
            "callgate_refusals",
            "Requests turned away by access control or a limit.",
            ("model_name", "reason"),
            registry=self._registry,
        )
        for reason in _REFUSALS.values():
            self._refusals.labels(model_name, reason)
        self.in_flight = self._gauge(
            "callgate_requests_in_flight", "Requests that have not ended.", "livesum"
        )
        self.engine_up = self._gauge(
            "callgate_engine_up", "Whether the engine can take requests.", "mostrecent"
        )

    def count_response(self, status_code: int) -> None:
        if reason := _REFUSALS.get(status_code):
            self._refusals.labels(self._model, reason).inc()

    def count_request(self, api: Api, status: Status) -> None:
        self._requests.labels(self._model, api, status).inc()

    def count_tokens(self, api: Api, usage: Usage) -> None:
        self._tokens.labels(self._model, api, "prompt").inc(usage.prompt_tokens)
        self._tokens.labels(self._model, api, "cached").inc(usage.cached_tokens)
        self._tokens.labels(self._model, api, "completion").inc(usage.completion_tokens)

    def count_choice(self, request: Request, outcome: Outcome, calls: int) -> None:
        mode = "streaming" if request.stream else "non_streaming"
        called = "tool_call" if calls else "no_tool_call"
        self._invocations.labels(self._model, request.api, mode, called).inc()
        self._choices.labels(self._model, request.api, outcome).inc()

    def count_repair(self, api: Api, cause: RepairCause, outcome: RepairOutcome) -> None:
        self._repairs.labels(self._model, api, cause, outcome).inc()

    def observe_first_token(self, api: Api, seconds: float) -> None:
        self._first_token.labels(self._model, api).observe(seconds)

    def observe_duration(self, api: Api, seconds: float) -> None:
        self._duration.labels(self._model, api).observe(seconds)

    def exposition(self) -> bytes:
        """Our series, then those of the engine and the process; or the sums over all workers."""
        if SHARED_FOLDER_VARIABLE in os.environ:
            workers = CollectorRegistry()
            MultiProcessCollector(workers)
            return generate_latest(workers)
        return generate_latest(self._registry) + generate_latest(REGISTRY)

    def _counter(self, name: str, help: str, **labels: tuple[str, ...]) -> Counter:
        names = ("model_name", "request_type", *labels)
        counter = Counter(name, help, names, registry=self._registry)
        # A series that starts at zero shows its first increase in `rate()`.
        for values in product(get_args(Api), *labels.values()):
            counter.labels(self._model, *values)
        return counter

    def _gauge(self, name: str, help: str, over_workers: Literal["livesum", "mostrecent"]) -> Gauge:
        gauge = Gauge(
            name, help, ("model_name",), registry=self._registry, multiprocess_mode=over_workers
        )
        return gauge.labels(self._model)

    def _histogram(self, name: str, help: str) -> Histogram:
        names = ("model_name", "request_type")
        return Histogram(name, help, names, registry=self._registry, buckets=_SECONDS)
