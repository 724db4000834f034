"""Whether real chat templates start with no flag, and read back their own calls and reasoning.

    python -m benchmarks.templates FOLDER

FOLDER has Jinja templates, and an `index.jsonl` with each one's `file` and right `format`. They are
rendered with a tokenizer that has no markers of any family, so only the template counts.

A template that replays calls is given a turn with two, and one that replays reasoning some of
that; the turn that it writes is then read, and held against the grammar. A template that does not
replay calls is judged by its label alone. "Wrong" is one that starts and misreads.
"""

import argparse
import json
import logging
import re
from collections import Counter
from pathlib import Path
from typing import Any

from gateway.engines.protocol import TokenizerSource
from gateway.errors import RequestError, StartupError
from gateway.model.dialect import Dialect
from gateway.model.loading import load_front_end
from gateway.policy import Policy
from gateway.prompt.probe import Probe
from gateway.prompt.template import ChatTemplate
from gateway.settings import Settings
from grammars.cache import Demands, turn_grammar
from grammars.schema.checked import parameters_schema
from parsers.events import Call, Event, fold
from parsers.formats import FORMATS
from parsers.markers import dense, shared_length
from parsers.reader import Reader
from parsers.thinking import turn_start
from tests.support import accepts

PARAMETERS = {
    "type": "object",
    "properties": {
        "decks": {"type": "array", "items": {"type": "integer"}, "description": "Which decks."},
        "port": {"type": "string", "description": "Where from."},
        "seats": {"type": "integer", "description": "How many."},
    },
    "required": ["port"],
}
NAME, THOUGHT = "book_ferry", "Tides first."
CALLS = [{"decks": [2, 5], "port": "Uig <N&S> 2.10", "seats": 3}, {"port": "48213"}]
TOOL = {"name": NAME, "description": "Books a ferry.", "parameters": PARAMETERS}
QUESTION = {"role": "user", "content": "Book it."}
THINKING_ON = {"thinking": True, "enable_thinking": True}


def judge(file: Path, label: str, tokenizer: str) -> tuple[str, str]:
    settings = Settings(("m",), Policy(), chat_template=str(file))
    dialect, prompts = load_front_end(settings, TokenizerSource(tokenizer))
    if not dialect.takes_tools:
        return "no format", ""
    if label in FORMATS and label not in (*dialect.format.names, *dialect.format.variant_of):
        return "wrong", f"taken for {dialect.description}"
    fault = misreading(prompts.template, dialect)
    if fault is None:
        return "right by its label", dialect.description
    return ("wrong", f"{dialect.description}: {fault}") if fault else ("right", dialect.description)


def misreading(template: ChatTemplate, dialect: Dialect) -> str | None:
    """What is wrong with the reading of the template's own turn. None if it writes no sound one."""
    format, habits = dialect.format, Probe(template).habits(dialect.format)
    if not (style := habits.call_style):
        return None
    calls = CALLS if habits.takes_parallel_calls and not format.single_call else CALLS[:1]
    ids = [(format.history_id or "call{index:05}").format(name=NAME, index=n) for n in (0, 1)]
    spell = json.dumps if style.arguments_as_text else dict
    turn: dict[str, Any] = {"role": "assistant", "content": style.no_content}
    turn["tool_calls"] = [
        {"id": id, "type": "function", "function": {"name": NAME, "arguments": spell(arguments)}}
        for id, arguments in zip(ids, calls, strict=False)
    ]
    turn |= {habits.reasoning_key: THOUGHT} if habits.reasoning_key else {}
    results = [{"role": "tool", "content": "Done.", "tool_call_id": i, "name": NAME} for i in ids]

    def render(*messages: dict[str, Any]) -> str:
        tools = [{"type": "function", "function": TOOL}]
        text = template.text_of(template.render(list(messages), tools, THINKING_ON))
        return text.partition(QUESTION["content"])[2]

    prompt, whole = render(QUESTION), render(QUESTION, turn, *results[: len(calls)])
    # Some templates leak their own indentation between tags, which no model was trained on.
    whole = re.sub("> {4,}", ">", whole.partition("Done.")[0])
    if has_thought := THOUGHT in whole:
        before = whole.partition(THOUGHT)[0]
        opened = turn_start(dialect.thinking, before).opened
        if not opened:
            return "its reasoning opens with an unknown marker"
        at = before.rindex(opened)
    else:
        at = whole.index(format.spellings[0].opener, shared_length(prompt, whole) // 2)
    start = turn_start(dialect.thinking, "")
    schema = parameters_schema(PARAMETERS)
    reader = Reader(format, {NAME: schema.normalised.shape}, start)
    events: list[Event] = []
    end = at
    # What follows the last call is the end of the turn, which the engine would have stopped at.
    while end < len(whole) and sum(isinstance(event, Call) for event in events) < len(calls):
        events, end = events + reader.feed(whole[end]), end + 1
    answer = fold(events)
    if [json.loads(call.arguments) for call in answer.calls] != calls:
        return f"it reads {answer.calls} in {whole[at:]!r}"
    if dense(answer.content) or answer.reasoning != (THOUGHT if has_thought else ""):
        return f"it reads the text {answer.content!r} and the reasoning {answer.reasoning!r}"
    tag = turn_grammar(format, start, Demands({NAME: schema}, must_call=True)).tag
    if not any(accepts(tag, whole[at:stop]) for stop in range(max(end - 40, at), len(whole) + 1)):
        return f"the grammar refuses {whole[at:]!r}"
    return ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tokenizer", default="openai-community/gpt2")
    parser.add_argument("--verbose", action="store_true", help="list those that are right too")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    counts = Counter[str]()
    for line in (args.folder / "index.jsonl").read_text().splitlines():
        entry = json.loads(line)
        try:
            verdict, detail = judge(args.folder / entry["file"], entry["format"], args.tokenizer)
        except StartupError as error:
            verdict, detail = "does not start", str(error)
        except RequestError as error:
            verdict, detail = "wrong", str(error)
        counts[verdict] += 1
        if args.verbose or verdict != "right":
            print(f"{entry['file']}: {verdict}. {detail}")
    print(", ".join(f"{n} {verdict}" for verdict, n in counts.most_common()), "of", counts.total())


if __name__ == "__main__":
    main()
