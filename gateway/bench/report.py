"""Runs, summed up as plain data."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from statistics import fmean, quantiles

from gateway.bench.cases import Case
from gateway.bench.runner import Run
from gateway.bench.scoring import Score, same_output, score
from gateway.bench.workload import Workload
from parsers.json_spelling import Json


def build_report(cases: Sequence[Case], runs: Sequence[Run], workload: Workload) -> Json:
    """A figure that nothing was measured for is None."""
    servers = []
    rows: list[Json] = [{"id": case.id, "category": case.category, "replies": {}} for case in cases]
    for run in runs:
        scores = [score(c, reply, workload) for c, reply in zip(cases, run.replies, strict=True)]
        for row, reply, verdict in zip(rows, run.replies, scores, strict=True):
            row["replies"][run.server.name] = asdict(reply) | asdict(verdict)
        summary = _quality(cases, scores) | _speed(run)
        against = None if run is runs[0] else _against(run, runs[0])
        server = {"name": run.server.name, "model": run.server.model}
        servers.append(server | summary | {"against_first": against})
    return {"workload": asdict(workload), "servers": servers, "cases": rows}


def _quality(cases: Sequence[Case], scores: list[Score]) -> Json:
    return {
        "accuracy": _mean(s.correct for s in scores),
        "accuracy_by_category": {
            name: _mean(s.correct for c, s in zip(cases, scores, strict=True) if c.category == name)
            for name in sorted({case.category for case in cases})
        },
        "schema_valid": _mean(s.valid for s in scores),
        "leaked": sum(s.leaked for s in scores),
    }


def _speed(run: Run) -> Json:
    """Failures are left out: a server does not get faster by refusing."""
    good = [reply for reply in run.replies if not reply.error]
    tokens = [reply.completion_tokens for reply in good if reply.completion_tokens is not None]
    return {
        "requests": len(run.replies),
        "errors": len(run.replies) - len(good),
        "cut": sum(reply.finish == "length" for reply in good),
        "seconds": _spread(reply.seconds for reply in good),
        "first_token_seconds": _spread(reply.first_token_seconds for reply in good),
        "busy_seconds": run.busy_seconds,
        "requests_per_second": len(good) / run.busy_seconds,
        "mean_completion_tokens": _mean(tokens),
        "tokens_per_second": sum(tokens) / run.busy_seconds if tokens else None,
    }


def _against(run: Run, first: Run) -> Json:
    """A ratio above 1 means faster than the first server, on the cases that both answered."""
    pairs = list(zip(run.replies, first.replies, strict=True))
    both = [(own, other) for own, other in pairs if not own.error and not other.error]
    own, other = (_spread(pair[side].seconds for pair in both) for side in (0, 1))
    rate, first_rate = (_speed(r)["requests_per_second"] for r in (run, first))
    return {
        "identical": _mean(same_output(*pair) for pair in pairs),
        "speed": {key: other[key] / own[key] if both else None for key in own},
        "throughput": rate / first_rate if first_rate else None,
    }


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _spread(values: Iterable[float | None]) -> Json:
    known = [value for value in values if value is not None]
    cuts = quantiles(known, n=100, method="inclusive") if len(known) > 1 else known * 99
    return {"mean": _mean(known)} | {f"p{p}": cuts[p - 1] if cuts else None for p in (50, 90, 99)}
