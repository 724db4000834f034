"""The time of xgrammar's mask at each token of real calls, in each way of spelling arguments.

    python -m benchmarks.masks SCHEMAS.jsonl

Each line has a `schema` and `tests`, as in JSONSchemaBench's MaskBench. Its valid instances are
written as calls, in Granite's vocabulary with the format's markers added. A token is
masked out if the grammar takes its text, but only in other pieces.
"""

import argparse
import json
import statistics
from collections import Counter
from pathlib import Path

import numpy

from grammars.schema.checked import parameters_schema
from tests.grammars.building import SYNTAXES, turn, written
from tests.grammars.real_masks import RealMasks
from tests.parsers.reading import EVERY_FORMAT


def tools_of(path, every):
    """Each schema as a tool's parameters, with the arguments that fit it."""
    for line in path.read_text().splitlines()[::every]:
        case = json.loads(line)
        schema, values = case["schema"], [t["data"] for t in case["tests"] if t["valid"]]
        calls = [value for value in values if isinstance(value, dict)][:2]
        if calls and isinstance(schema, dict) and not parameters_schema(schema).problem:
            yield case["id"], parameters_schema(schema), calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("schemas", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every nth schema")
    parser.add_argument("--formats", nargs="+", default=list(SYNTAXES), help="names, or all")
    parser.add_argument("--worst", type=int, default=0, help="name this many of the dearest")
    args = parser.parse_args()
    tools = list(tools_of(args.schemas, args.every))
    print(f"{len(tools)} schemas\n")
    print(
        "| Format | Arguments | Tokens | Masked out | Mean µs | p99 | Most |\n" + "|---" * 7 + "|"
    )
    for name in EVERY_FORMAT if args.formats == ["all"] else args.formats:
        format = EVERY_FORMAT[name]
        masks = RealMasks(format)
        for kind in ("Any object", "Pinned"):
            times, masked_out = {}, []
            for id, schema, calls in tools:
                tag = turn(format, {"f": schema if kind == "Pinned" else None}).tag
                steps = [s for call in calls for s in masks.steps(tag, written(format, call))]
                times[id] = [step.seconds * 1e6 for step in steps]
                masked_out += [step.text for step in steps if not step.is_admitted]
            every = numpy.concatenate(list(times.values()))
            spread = every.mean(), numpy.percentile(every, 99), every.max()
            figures = (f"{figure:,.0f}" for figure in (len(every), len(masked_out), *spread))
            print(f"| `{name}` | {kind} | {' | '.join(figures)} |")
            for id in sorted(times, key=lambda id: -sum(times[id]))[: args.worst]:
                print(f"    {id}: {statistics.mean(times[id]):.0f} µs, {len(times[id])} tokens")
            if args.worst and masked_out:
                print(f"    Masked out: {Counter(masked_out).most_common(args.worst)}")


if __name__ == "__main__":
    main()
