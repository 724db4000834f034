"""A report as a table, with a column for each server."""

from collections.abc import Iterator
from typing import Any

from rich import box
from rich.table import Column, Table
from rich.text import Text

from parsers.json_spelling import Json

_SHARE, _SECONDS, _RATIO = "{:.1%}", "{:.3f}", "{:.2f}x"


def table(report: Json) -> Table:
    """Rows that no server has a figure for are left out."""
    servers = report["servers"]
    columns = (Column(Text(s["name"]), justify="right", overflow="fold") for s in servers)
    result = Table("", *columns, box=box.SIMPLE_HEAD)
    for label, form, *path in _rows(servers[0]):
        values = [_at(server, path) for server in servers]
        if any(value is not None for value in values):
            result.add_row(label, *("" if v is None else form.format(v) for v in values))
    return result


def _rows(first: Json) -> Iterator[tuple[str, ...]]:
    yield "Requests", "{}", "requests"
    yield "Errors", "{}", "errors"
    yield "Cut at max tokens", "{}", "cut"
    yield "Leaked markup", "{}", "leaked"
    yield "Schema-valid", _SHARE, "schema_valid"
    yield "Accuracy", _SHARE, "accuracy"
    for category in first["accuracy_by_category"]:
        yield f"  {category}", _SHARE, "accuracy_by_category", category
    for label, key in (("Latency", "seconds"), ("First token", "first_token_seconds")):
        for statistic in first[key]:
            yield f"{label} {statistic}, s", _SECONDS, key, statistic
    yield "Output tokens, mean", "{:.1f}", "mean_completion_tokens"
    yield "Output tokens/s", "{:.1f}", "tokens_per_second"
    yield "Requests/s", "{:.2f}", "requests_per_second"
    yield "Identical to the first", _SHARE, "against_first", "identical"
    for statistic in first["seconds"]:
        yield f"Speed-up, {statistic}", _RATIO, "against_first", "speed", statistic
    yield "Speed-up, requests/s", _RATIO, "against_first", "throughput"


def _at(value: Any, path: list[str]) -> Any:
    for key in path:
        value = None if value is None else value[key]
    return value
