"""Recorded turns as an engine would meet them: prompts, briefs and outputs in token ids."""

import json
import zlib
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from gateway.api.chat.body import ChatBody
from gateway.api.chat.request import to_request
from gateway.bench.cases import CATEGORIES, Case, load_cases, sample
from gateway.bench.conversations import read_conversations
from gateway.bench.workload import Workload, request_body
from gateway.drafting.brief import Brief
from gateway.engines.protocol import ModelInfo, TokenizerSource
from gateway.model.loading import load_front_end
from gateway.planning.planner import Planner
from gateway.policy import Policy
from gateway.settings import Settings
from parsers.description import Spelling
from parsers.events import Call
from parsers.formats import FORMATS
from parsers.json_spelling import Json, to_json
from parsers.writer import write_calls
from tests.support import GRANITE

BLOCK = 16
_TURNS_OF_A_CONVERSATION = 200


@dataclass(frozen=True)
class Turn:
    brief: Brief
    prompt: list[int]
    # Stand-ins for the names that vLLM's prefix cache has already given to the prompt's blocks.
    prefixes: list[int]
    output: list[int]


def half_of(path: Path, tuning: bool) -> list[list[Case]]:
    """Every other conversation, from the first for tuning and from the second for reporting."""
    conversations = read_conversations(path)[0 if tuning else 1 :: 2]
    return [turns[:_TURNS_OF_A_CONVERSATION] for turns in conversations]


def bfcl_half(folder: Path, tuning: bool) -> list[list[Case]]:
    cases = sample(load_cases(folder, [c for c in CATEGORIES if c != "irrelevance"]), None)
    return [[case] for case in cases if zlib.crc32(case.id.encode()) % 2 != tuning]


class Player:
    """Spells turns in one format, on Granite's template and tokenizer."""

    def __init__(self, format: str = "hermes") -> None:
        self._spelling = FORMATS[format].spellings[0]
        settings = Settings(("m",), Policy(), format_name=format)
        self._planner = Planner(*load_front_end(settings, TokenizerSource(GRANITE)), Policy())
        self.tokenizer = self._planner.prompts.tokenizer

    def turns(self, conversations: list[list[Case]]) -> list[list[Turn]]:
        return [
            [self.turn(c) for c in cases if c.recorded or c.expected] for cases in conversations
        ]

    def turn(self, case: Case) -> Turn:
        body = ChatBody.model_validate(request_body(case, Workload()))
        turn = self._planner.prepare(to_request(body), ModelInfo(10**7, drafts=True))
        blocks = zip(*[iter(turn.prompt)] * BLOCK, strict=False)
        prefixes = list(accumulate(blocks, lambda *both: hash(both), initial=0))[1:]
        output = self.tokenizer.encode(_text(case, self._spelling) + "<|end_of_text|>")
        assert turn.sampling.brief
        return Turn(turn.sampling.brief, turn.prompt, prefixes, output)


def calls_of(case: Case) -> list[Call]:
    """Those that were recorded, or BFCL's right answer."""
    functions = [call["function"] for call in (case.recorded or {}).get("tool_calls") or ()]
    calls = [Call(one["name"], to_json(json.loads(one["arguments"]))) for one in functions]
    expected = case.expected or ()
    return calls + [Call(one.name, to_json(_first_choice(one.choices))) for one in expected]


def _text(case: Case, spelling: Spelling) -> str:
    message, calls = case.recorded or {}, calls_of(case)
    thought = f"<think>\n{message['reasoning']}\n</think>\n" if message.get("reasoning") else ""
    parts = [thought, message.get("content"), calls and write_calls(spelling, calls)]
    return "\n".join(filter(None, parts))


def _first_choice(choices: Json) -> Json:
    def chosen(value: object) -> object:
        if isinstance(value, dict):
            return _first_choice(value)
        return list(map(chosen, value)) if isinstance(value, list) else value

    lists = {
        key: values if isinstance(values, list) else [values] for key, values in choices.items()
    }
    return {key: chosen(values[0]) for key, values in lists.items() if values and values[0] != ""}
