import json
import re
import subprocess
import sys
from pathlib import Path

from parsers.formats import FORMATS
from parsers.thinking import THINKING
from tests.support import OSLO, hermes, weather_tool

ROOT = Path(__file__).parents[3]
CASES = ROOT / "tests/parsers/cases.jsonl"
PLUGIN = ("--tool-parser-plugin", ROOT / "examples/format_plugin.py")
RECORD = {"format": "hermes", "tools": [weather_tool()], "output": hermes("get_weather", OSLO)}
READ = {
    "content": None,
    "reasoning": None,
    "tool_calls": [{"name": "get_weather", "arguments": OSLO}],
}


def callgate(*arguments, input=""):
    """Its standard error also lists every module that it imported."""
    command = [sys.executable, "-X", "importtime", "-c", "import gateway.cli as c; c.main()"]
    return subprocess.run(
        [*command, *arguments], input=input, capture_output=True, encoding="utf-8", cwd=ROOT
    )


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_parse_reads_a_file_in_pieces_without_torch():
    done = callgate("parse", "--chunk", "3", CASES)
    assert lines(done.stdout) == [case["expect"] for case in lines(CASES.read_text("utf-8"))]
    assert ("parsers.reader" in done.stderr, "torch" in done.stderr) == (True, False)


def test_parse_reports_bad_lines_in_their_place():
    good, unknown = json.dumps(RECORD), json.dumps(RECORD | {"format": "herms"})
    done = callgate("parse", input=f"\ufeff{good}\r\n\r\n{{\r\n{unknown}\r\n{good}")
    first, broken, misspelt, last = lines(done.stdout)
    assert (first, last, done.returncode) == (READ, READ, 1)
    assert broken["error"].startswith("line 3: expected one whole JSON object")
    assert misspelt["error"].startswith("line 4: 'herms' is none of the formats")


def test_both_commands_take_a_plugin():
    output = f"<actions><do>get_weather<with>{json.dumps(OSLO)}</do></actions>"
    record = json.dumps(RECORD | {"format": "actions", "output": output})
    assert lines(callgate("parse", *PLUGIN, input=record).stdout) == [READ]
    listed = re.findall(r"[\w-]+", callgate("formats", *PLUGIN).stdout)
    assert {*FORMATS, "hf", "actions"} <= set(listed)


def test_the_manual_is_current():
    manual = (ROOT / "docs/models.md").read_text("utf-8")
    assert f"\n\n{callgate('formats', '--markdown').stdout}\n" in manual
    reasoning = manual.partition("## Reasoning")[2].partition("\n## ")[0]
    assert [name for name in THINKING if f"`{name}`" not in reasoning] == []
