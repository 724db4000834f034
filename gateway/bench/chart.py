"""A report as an SVG of bars, which is too little drawing to install a plotting library for."""

from collections.abc import Callable
from html import escape

from parsers.json_spelling import Json

# Okabe and Ito's colours, which stay apart under colour blindness.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_PANELS: tuple[tuple[str, str, Callable[[Json], float | None]], ...] = (
    ("Median latency (lower is better)", "{:.3f} s", lambda s: s["seconds"]["p50"]),
    ("90th percentile latency (lower is better)", "{:.3f} s", lambda s: s["seconds"]["p90"]),
    ("Median time to first token", "{:.3f} s", lambda s: s["first_token_seconds"]["p50"]),
    ("Requests a second", "{:.2f}", lambda s: s["requests_per_second"]),
    ("Accuracy", "{:.1%}", lambda s: s["accuracy"]),
    ("Schema-valid", "{:.1%}", lambda s: s["schema_valid"]),
)
_ROW, _BAR, _LETTER = 22, 400, 8


def chart(report: Json) -> str:
    servers = report["servers"]
    left = 30 + _LETTER * max(len(server["name"]) for server in servers)
    caption = "{count} cases, {tool_choice}, concurrency {concurrency}, prefix cache {cache}"
    y = _ROW
    parts = [_text(10, y, caption.format(count=len(report["cases"]), **report["workload"]))]
    for title, form, figure in _PANELS:
        bars = [(n, v) for n, server in enumerate(servers) if (v := figure(server)) is not None]
        if not bars:
            continue
        full = 1 if "%" in form else max(value for _, value in bars) or 1
        y += _ROW + 12
        parts.append(_text(10, y, title, weight="bold"))
        for number, value in bars:
            y += _ROW
            width, colour = round(_BAR * value / full), _COLOURS[number % len(_COLOURS)]
            parts += [
                _text(20, y, servers[number]["name"]),
                f'<rect x="{left}" y="{y - 13}" width="{width}" height="16" fill="{colour}"/>',
                _text(left + width + 6, y, form.format(value)),
            ]
    size = f'width="{left + _BAR + 80}" height="{y + _ROW}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


def _text(x: int, y: int, text: str, weight: str = "normal") -> str:
    return f'<text x="{x}" y="{y}" font-weight="{weight}">{escape(text)}</text>'
