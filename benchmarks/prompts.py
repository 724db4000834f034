"""Whether real chat templates show the model every message's text and every parameter's name.

    python -m benchmarks.prompts FOLDER [--mcp FOLDER]

FOLDER is as for `benchmarks.templates`. Each template gets seeded conversations whose turns have
been trimmed and reordered, on the three APIs in turn, and tools whose schemas nest, refer and
unite; with --mcp, those of real servers too. Reasoning is not looked for: templates may drop it.
"""

import argparse
import json
import logging
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

from transformers import AutoTokenizer

from gateway.cli.any_body import read_request
from gateway.errors import RequestError, StartupError
from gateway.model.dialect import choose_dialect
from gateway.prompt.adapt import Adapter
from gateway.prompt.builder import PromptBuilder
from gateway.prompt.probe import Probe
from gateway.prompt.proof import prove_nothing_is_lost
from gateway.prompt.template import ChatTemplate
from gateway.prompt.tokenizer import hugging_face_tokenizer
from gateway.request import Message, Request, Tool
from tests.gateway.histories import BODIES, NESTED_SCHEMAS, shuffled_history


def names_in(schema: Any, root: Any, seen: tuple[str, ...] = ()) -> Iterator[str]:
    """Of every parameter at any depth, through references."""
    if isinstance(schema, list):
        for item in schema:
            yield from names_in(item, root, seen)
    elif isinstance(schema, dict):
        if (reference := schema.get("$ref")) and reference not in seen:
            target = root
            for key in reference.split("/")[1:]:
                target = target[int(key) if isinstance(target, list) else key]
            yield from names_in(target, root, (*seen, reference))
        for name, parameter in schema.get("properties", {}).items():
            yield name
            yield from names_in(parameter, root, seen)
        for key in ("items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf"):
            yield from names_in(schema.get(key), root, seen)


def faults(
    prompts: PromptBuilder, tools: list[Tool], conversations: int
) -> Iterator[tuple[str, str]]:
    def lost(request: Request, words: list[str]) -> str:
        try:
            text = prompts.text(request, request.tools, sys.maxsize)
        except RequestError as error:
            return str(error)
        return " ".join(w for w in words if w not in text)

    for seed in range(conversations):
        turns, api = shuffled_history(Random(seed)), list(BODIES)[seed % len(BODIES)]
        request = read_request(json.dumps(BODIES[api](turns)).encode(), api)  # type: ignore[arg-type]
        if seed % 2:
            switches = dict.fromkeys(("thinking", "enable_thinking"), seed % 4 == 1)
            request = replace(request, template_kwargs=switches)
        if fault := lost(
            request, ["ferry_times", *(word for turn in turns for word in turn.words)]
        ):
            yield "conversations", f"seed {seed}: {fault}"
    for tool in tools:
        request = Request("chat_completions", (Message("user", "Hi."),), (tool,))
        if fault := lost(request, list(names_in(tool.schema, tool.schema))):
            yield "tools", f"{tool.name}: {fault}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mcp", type=Path, help="a folder of MCP servers' answers to tools/list")
    parser.add_argument("--conversations", type=int, default=300)
    parser.add_argument("--only", default="", metavar="PATTERN", help="of the templates' names")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    tools = [Tool(name, "Does it.", schema) for name, schema in NESTED_SCHEMAS.items()]
    for file in sorted(args.mcp.glob("*.json")) if args.mcp else ():
        listed = json.loads(file.read_text())["tools"]
        tools += [Tool(tool["name"], "Does it.", tool["inputSchema"]) for tool in listed]
    reference = AutoTokenizer.from_pretrained("openai-community/gpt2")
    tokenizer, totals = hugging_face_tokenizer(reference, ""), Counter[str]()
    for line in (args.folder / "index.jsonl").read_text().splitlines():
        if not re.search(args.only, name := json.loads(line)["file"]):
            continue
        try:
            template = ChatTemplate(reference, str(args.folder / name))
            dialect = choose_dialect(template, None, None)
            adapter = Adapter(
                Probe(template).habits(dialect.format), dialect.format, dialect.thinking
            )
            prompts = PromptBuilder(template, tokenizer, adapter)
            prove_nothing_is_lost(prompts, dialect.takes_tools)
        except StartupError as error:
            totals["do not start"] += 1
            print(f"{name}: {error}")
            continue
        found = list(faults(prompts, tools, args.conversations))
        for kind, number in Counter(kind for kind, _ in found).items():
            print(f"{name}: {number} {kind}, as {next(f for k, f in found if k == kind):.200}")
        totals["lose something" if found else "lose nothing"] += 1
    print(f"{totals.total()} templates, {args.conversations} conversations, {len(tools)} tools:")
    print(", ".join(f"{number} {verdict}" for verdict, number in totals.most_common()))


if __name__ == "__main__":
    main()
