"""`callgate parse`: logged output through the reader, with no model."""

import argparse
import json
import sys
from typing import Any

from gateway.errors import StartupError
from gateway.logs import OUTPUT_LEAD
from gateway.model.plugins import load_plugin
from gateway.settings import add_plugin_argument
from gateway.settings.flag_types import at_least
from parsers.events import fold
from parsers.formats import FORMATS
from parsers.reader import Reader
from parsers.reading.section import OtherNames
from parsers.shapes import ANY_OBJECT, Shape
from parsers.thinking import NO_THINKING, THINK, THINKING, TurnStart

HELP = "read logged model output: JSON Lines of format, tools, output, finish and reasoning"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="default: stdin")
    parser.add_argument(
        "--chunk", type=at_least(1), metavar="N", help="feed N characters at a time (default: all)"
    )
    add_plugin_argument(parser)


def run(args: argparse.Namespace) -> None:
    """A bad line gets a line with its error, so that the others keep their place."""
    load_plugin(args.tool_parser_plugin)
    failures = 0
    try:
        with open(0 if args.file == "-" else args.file, encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if not line.strip():
                    continue
                try:
                    result = parse_record(_decoded(line), args.chunk)
                except ValueError as error:
                    failures += 1
                    result = {"error": f"line {number}: {error}"}
                    print(f"callgate: {result['error']}", file=sys.stderr)
                text = json.dumps(result, ensure_ascii=False) + "\n"
                sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    except BrokenPipeError:
        sys.exit(1)
    except (OSError, UnicodeDecodeError) as error:
        raise StartupError(f"{args.file} cannot be read as UTF-8 text: {error}") from error
    if failures:
        sys.exit(1)


def parse_record(record: Any, chunk: int | None = None) -> dict[str, Any]:
    match record:
        case {"format": str(name), "output": str(output)} if name in FORMATS:
            format = FORMATS[name]
        case {"format": str(name), "output": str()}:
            raise ValueError(f"{name!r} is none of the formats {', '.join(sorted(FORMATS))}")
        case _:
            raise ValueError('expected an object with the strings "format" and "output"')
    finish, reasoning = record.get("finish") or "stop", record.get("reasoning") or False
    if finish not in ("stop", "length", "tool_calls"):
        raise ValueError(f'"finish" must be "stop" or "length", not {finish!r}')
    if reasoning not in (True, False, *THINKING):
        raise ValueError(
            f'"reasoning" must be true, false or a reasoning parser, not {reasoning!r}'
        )

    # A family's own markers are always read, as they are in the server.
    usual = THINKING.get(name, THINK) if reasoning else NO_THINKING
    thinking = THINKING[reasoning] if isinstance(reasoning, str) else format.thinking or usual
    start = TurnStart(thinking)
    if (opened := record.get("opened")) is not None:
        if opened not in ("", *start.openers):
            raise ValueError(f'"opened" must be one of {["", *start.openers]}, not {opened!r}')
        start = TurnStart(thinking, opened=opened)
    elif reasoning and _was_opened_by_prompt(output, start):
        start = TurnStart(thinking, opened=start.openers[0])

    others: OtherNames = "after_a_marker" if record.get("any_name") else "none"
    reader, size = (
        Reader(format, _offered(record.get("tools") or []), start, other_names=others),
        chunk or len(output) + 1,
    )
    events = [e for at in range(0, len(output), size) for e in reader.feed(output[at : at + size])]
    answer = fold(events + reader.end(cut=finish == "length"))
    return {
        "content": answer.content or None,
        "reasoning": answer.reasoning or None,
        "tool_calls": [
            {"name": c.name, "arguments": json.loads(c.arguments)} for c in answer.calls
        ],
    }


def _decoded(line: str) -> Any:
    if not line.lstrip().startswith("{") and OUTPUT_LEAD in line:
        # A line of the server's log, as it is.
        line = line.partition(OUTPUT_LEAD)[2]
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", "nested too deeply")
        raise ValueError(f"expected one whole JSON object on each line ({reason})") from None


def _was_opened_by_prompt(output: str, start: TurnStart) -> bool:
    """A log has no prompt, but a closer with no opener before it shows what the prompt did."""
    opener = start.openers[0]
    before, closer, _ = output.partition(start.closers(opener)[0])
    return (
        bool(closer) and not start.thinking.recurs and not any(o in before for o in start.openers)
    )


def _offered(tools: Any) -> dict[str, Shape]:
    offered = {}
    for tool in tools if isinstance(tools, list) else [None]:
        function = tool.get("function", tool) if isinstance(tool, dict) else None
        if not isinstance(function, dict) or not isinstance(name := function.get("name"), str):
            raise ValueError('"tools" must be a list of functions, each with a name')
        if name:
            offered[name] = _shape(function.get("parameters") or function.get("input_schema"))
    return offered


def _shape(parameters: Any) -> Shape:
    # Here, so that `callgate --help` does not wait for the validator.
    from grammars.schema.checked import parameters_schema

    is_schema = isinstance(parameters, dict)
    return parameters_schema(parameters).normalised.shape if is_schema else ANY_OBJECT
