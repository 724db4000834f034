"""Mixed traffic on the embedded engine, undrafted and then drafted. It writes the tokens to a file.

python -m tests.newest.traffic FILE FLAGS...
"""

import asyncio
import json
import sys
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

from gateway.cli.serve import parse_serve_arguments
from gateway.logs import request_id
from gateway.request import Message, Request, Tool, ToolChoice
from gateway.server.run import load_pipeline
from gateway.settings import read_settings

WEATHER = {
    "type": "object",
    "properties": {"city": {"enum": ["Oslo", "Lima", "Cairo"]}, "unit": {"enum": ["c", "f"]}},
    "required": ["city", "unit"],
    "additionalProperties": False,
}
# The sampling of each request. Those that are no chat must call.
MIXED = {
    "call": {"logprobs": 2},
    "bias": {"logit_bias": {86: 3.0}},
    "leaves": {},
    "chat": {"max_tokens": 10, "ignore_eos": True},
}


async def ask(pipeline, name, phase):
    """Each token, with its log probability if that was asked for."""
    tools = () if name == "chat" else (Tool("get_weather", "", WEATHER, strict=True),)
    request = Request(
        "chat_completions",
        (Message("user", "Get the weather in Oslo, with the unit c."),),
        tools,
        ToolChoice("required" if tools else "auto"),
        parallel_calls=False,
        model=(*pipeline.model.adapters, "")[0],
        sampling={"temperature": 0, "max_tokens": 30, "cache_salt": name, **MIXED[name]},
    )
    turn, tokens = pipeline.planner.prepare(request, pipeline.model), []
    sampling = replace(turn.sampling, brief=None) if phase == "undrafted" else turn.sampling
    request_id.set(f"{phase}.{name}")
    async with aclosing(pipeline.engine.generate(turn.prompt, turn.contract.tag, sampling)) as run:
        async for delta in run:
            logprobs = [one.chosen for one in delta.logprobs] or [0] * len(delta.tokens)
            tokens += zip(delta.tokens, logprobs, strict=True)
            if name == "leaves" and len(tokens) >= 4:
                return tokens[:4]
    return tokens


async def together(pipeline, phase, preempt=False):
    tasks = {name: asyncio.create_task(ask(pipeline, name, phase)) for name in MIXED}
    if preempt:
        await tasks["leaves"]
        await pipeline.engine._llm.reset_prefix_cache(reset_running_requests=True)
    return {name: await task for name, task in tasks.items()}


async def serve(pipeline, preempt):
    await pipeline.engine.finish_start()
    try:
        return {
            "description": pipeline.engine.description,
            "undrafted": await together(pipeline, "undrafted"),
            "mixed": await together(pipeline, "mixed", preempt),
            "again": {"call": await ask(pipeline, "call", "again")},
        }
    finally:
        pipeline.engine.shutdown()


def main():
    create, args = parse_serve_arguments(sys.argv[2:])
    engine = create(args)
    if not args.upstream:
        engine._config.scheduler_config.scheduler_cls = "tests.newest.spies.Scheduler"
        engine._config.parallel_config.worker_extension_cls = "tests.newest.spies.Worker"
    outputs = asyncio.run(serve(load_pipeline(read_settings(args), engine), not args.upstream))
    Path(sys.argv[1]).write_text(json.dumps(outputs))


if __name__ == "__main__":
    main()
