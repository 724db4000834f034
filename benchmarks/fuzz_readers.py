"""Coverage-guided fuzzing of the reader, in every format and from every start of a turn.

    .venv-test/bin/python -m benchmarks.fuzz_readers -max_total_time=600

The flags are libFuzzer's. Pass a crash file to replay it.
"""

import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["parsers"]):
    from grammars.schema.normalise import parameters_shape
    from parsers.description import Format, words
    from parsers.events import Call, fold
    from parsers.thinking import THINKING, TurnStart
    from parsers.writer import write_calls
    from tests.parsers.fixtures import FIXTURES
    from tests.parsers.reading import EVERY_FORMAT, failures, read, streamed_arguments, usual_start

HANG_SECONDS = 10
FORMATS = list(EVERY_FORMAT.values())
THINKINGS = list(dict.fromkeys(THINKING.values()))
PROPERTIES = {
    "a": {"type": "string"},
    "n": {"type": "integer"},
    "list": {"type": "array", "items": {"type": ["number", "string", "null"]}},
    "either": {"type": ["string", "boolean", "object"]},
}
OFFERED = dict.fromkeys(["f", "g", "f.g"], parameters_shape({"properties": PROPERTIES}).shape)
RICH_CALL = Call("f", r'{"list": [-1.5e3, "\u00e9\n", null], "either": {"k": true}, "other": []}')
# An input's first bytes choose the format, the reasoning markers, the options and a piece's size.
HEAD_BYTES = 4


def start_of(format: Format, markers: int, is_open: bool) -> TurnStart:
    thinking = THINKINGS[markers % len(THINKINGS)] if markers else usual_start(format).thinking
    openers = TurnStart(thinking).openers
    return TurnStart(thinking, opened=openers[0] if is_open and openers else "")


def refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def check(data: bytes) -> None:
    if len(data) < HEAD_BYTES:
        return
    number, markers, bits, size = data[:HEAD_BYTES]
    format, output = FORMATS[number % len(FORMATS)], data[HEAD_BYTES:].decode(errors="replace")
    options = {
        "format": format,
        "offered": {} if bits & 24 == 24 else OFFERED,
        "start": start_of(format, markers, bool(bits & 4)),
        "cut": bool(bits & 1),
        "structured": bool(bits & 2),
    }
    case = f"{format.names[0]} {options['start'].thinking.names[:1]} {bits=} {size=} {output!r}"
    whole, pieces = read(output, **options), read(output, 1 + size % 9, **options)
    answer = fold(whole)
    assert (answer, failures(whole)) == (fold(pieces), failures(pieces)), case
    for call in answer.calls:
        arguments = json.loads(call.arguments.encode(), parse_constant=refuse_constant)
        assert isinstance(arguments, dict), case
        assert call.arguments in streamed_arguments(pieces), case


def seed(folder: Path) -> Path:
    """Write outputs to start from, and return a dictionary of markers."""
    markers = {marker for thinking in THINKINGS for marker in thinking.markers}
    for number, format in enumerate(FORMATS):
        rich = [write_calls(spelling, [RICH_CALL]) for spelling in format.spellings]
        for index, output in enumerate([*FIXTURES[format.names[0]], *rich]):
            (folder / f"{number}-{index}").write_bytes(bytes([number, 0, 0, 0]) + output.encode())
            markers.update(words(output))
    escaped = ("".join(f"\\x{byte:02x}" for byte in marker.encode()) for marker in markers)
    dictionary = folder / "dictionary"
    dictionary.write_text("".join(f'"{entry}"\n' for entry in sorted(escaped) if entry))
    return dictionary


def main() -> None:
    with tempfile.TemporaryDirectory() as corpus:
        flags = [f"-dict={seed(Path(corpus))}", f"-timeout={HANG_SECONDS}", "-max_len=600"]
        replays = any(not argument.startswith("-") for argument in sys.argv[1:])
        atheris.Setup([sys.argv[0], *flags, *sys.argv[1:], *([] if replays else [corpus])], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
