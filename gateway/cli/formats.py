"""`callgate formats`."""

import argparse

from gateway.model.plugins import load_plugin
from gateway.settings import add_plugin_argument
from parsers.description import Format
from parsers.events import Call
from parsers.formats import FORMATS
from parsers.writer import write_calls

HELP = "list the tool-call formats"

_HEADER = ("Names", "Arguments", "Reasoning", 'The call f(a="x")')
_HF_ROW = ("hf", "any", "declared", "whatever the checkpoint's response_template says")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--markdown", action="store_true", help="print a Markdown table")
    add_plugin_argument(parser)


def run(args: argparse.Namespace) -> None:
    load_plugin(args.tool_parser_plugin)
    print(markdown_table() if args.markdown else _plain_table())


def markdown_table() -> str:
    rows = [
        (f"`{row[0]}`".replace(", ", "`, `"), *row[1:3], f"```` {row[3]} ````") for row in _rows()
    ]
    cells = [_HEADER, ("---",) * 4, *rows, ("`hf`", *_HF_ROW[1:])]
    return "\n".join("| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in cells)


def _plain_table() -> str:
    rows = [_HEADER, *_rows(), _HF_ROW]
    widths = [max(len(row[column]) for row in rows) for column in range(3)] + [0]
    return "\n".join("  ".join(map(str.ljust, row, widths)) for row in rows)


def _rows() -> list[tuple[str, str, str, str]]:
    return sorted(map(_row, set(FORMATS.values())))


def _row(format: Format) -> tuple[str, str, str, str]:
    spelling = format.spellings[0]
    return (
        ", ".join(format.names),
        type(spelling.arguments).__name__.removesuffix("Arguments").replace("Json", "JSON"),
        format.thinking.names[0] if format.thinking else "detected",
        write_calls(spelling, [Call("f", '{"a": "x"}')]).replace("\n", "\\n"),
    )
