"""Where a tagged string ends, when it holds the tags that surround it or lacks its closer."""

import json
from dataclasses import replace

import pytest

from parsers.description import TaggedArguments
from parsers.events import fold
from tests.grammars.building import checked, turn, written
from tests.parsers.reading import EVERY_FORMAT, failures, is_ambiguous, read
from tests.support import accepts

TEXT = {"type": "string"}
SCHEMA = checked({"properties": {"path": TEXT, "content": TEXT, "mode": TEXT}})
TAGGED = {
    n: f for n, f in EVERY_FORMAT.items() if type(f.spellings[0].arguments) is TaggedArguments
}

every_tagged = pytest.mark.parametrize("format", TAGGED.values(), ids=TAGGED)


def readings(output, format):
    whole, pieces = (
        read(output, n, format=format, offered={"f": SCHEMA.normalised.shape}) for n in (None, 1)
    )
    assert (fold(whole), failures(whole)) == (fold(pieces), failures(pieces))
    return whole, [json.loads(call.arguments) for call in fold(whole).calls]


@every_tagged
@pytest.mark.parametrize("order", [1, -1], ids=["last", "first"])
@pytest.mark.parametrize(
    "file",
    [
        '<job>\n  <parameter name="port">Uig</parameter>\n</job>',
        "<parameters>\n<parameter>-Xlint</parameter>\n<parameter>-g</parameter>\n</parameters>",
        '<function>\n <parameter name="a">1</parameter>\n <parameter name="b">2</parameter>\n'
        "</function>\n",
        '<suite>\n<parameter name="a" value="1"/>\n</suite>',
        "the end of a snippet</parameter>",
        "a line that ends in @\nand another",
        'if text.startswith("<parameter=") or "<arg_key>" in text:',
    ],
)
def test_a_file_with_such_tags_is_written_and_read_in_full(format, file, order):
    file = file.replace("@", format.spellings[0].arguments.close)
    arguments = dict([("path", "a.xml"), ("content", file)][::order])
    output = written(format, arguments)
    assert readings(output, format)[1] == [arguments]
    assert [accepts(turn(format, {"f": schema}).tag, output) for schema in (SCHEMA, None)] == [
        True
    ] * 2


@every_tagged
def test_a_missing_closer_does_not_swallow_the_next_parameter(format):
    syntax, arguments = format.spellings[0].arguments, {"path": "a.txt", "content": "Hello"}
    output = written(format, arguments).replace(syntax.padding + syntax.close, "", 1)
    assert readings(output, format)[1] == [arguments]


@every_tagged
def test_what_can_be_read_in_two_ways_is_no_call(format):
    spelling = format.spellings[0]
    spelling = replace(spelling, arguments=replace(spelling.arguments, verbatim=None))
    format = replace(format, spellings=(spelling,))
    closer = spelling.arguments.padding + spelling.arguments.close
    ending = spelling.call.close + spelling.section.close
    for output in (
        # A file that shows a call, one whose undeclared key may belong to it, and a run-on.
        written(
            format, {"path": "a.md", "content": f"Write:\n{written(format, {'mode': 'x'})}\nSo."}
        ),
        written(
            format, {"path": "a.md", "content": f"Write:\n{written(format, {'city': 'x'})}\nSo."}
        ),
        written(format, {"path": "a.md", "other": "x"}).replace(closer, "", 1),
        written(format, {"path": f"a.md\n{ending}"}),
    ):
        events, calls = readings(output, format)
        assert (calls, is_ambiguous(events)) == ([], True), output
