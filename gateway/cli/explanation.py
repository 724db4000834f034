"""A request's way through the front end, in words."""

from collections.abc import Iterator

from gateway.engines.protocol import ModelInfo
from gateway.model.dialect import Dialect
from gateway.planning.contract import Contract
from gateway.planning.planner import Planner, Turn
from gateway.policy import Policy
from gateway.request import Request
from grammars.arguments import ValueGrammar
from grammars.schema.checked import Schema

_CONSTRAINTS = {
    "free": "none for calls",
    "text_only": "call markers are banned",
    "tag": "a structural tag",
    "json": "a plain JSON array of calls",
}


def explain(request: Request, planner: Planner, model: ModelInfo) -> str:
    turn = planner.prepare(request, model)
    prompt = turn.prompt + turn.opening.tokens
    sections = {
        f"Prompt ({len(prompt)} tokens)": planner.prompts.tokenizer.text_of(prompt),
        "Policy": "\n".join(_decision(turn, planner.policy, planner.dialect)),
        "Keywords": "\n".join(_keywords(turn.contract)) or "There is no schema to hold.",
        "Structural tag": turn.opening.tag or "None.",
    }
    return "\n\n".join(f"== {title}\n{text}" for title, text in sections.items())


def _decision(turn: Turn, policy: Policy, dialect: Dialect) -> Iterator[str]:
    plan = turn.contract.plan
    yield f"api: {turn.request.api}"
    yield f"ignored: {', '.join(turn.ignored) or 'nothing'}"
    yield f"format: {dialect.description}"
    yield f"level: {policy.level}"
    yield f"constraint: {_CONSTRAINTS[plan.constraint]}"
    count = "one call" if plan.single_call else "any number of calls"
    verb = "must" if plan.must_call else "may"
    yield f"the model {verb} make {count if plan.callable_tools else 'no call'}"
    yield f"callable: {', '.join(tool.name for tool in plan.callable_tools) or 'none'}"
    yield f"names: {'any, and the model is told of a wrong one' if plan.open_names else 'these'}"
    yield f"pinned: {', '.join(sorted(plan.pinned)) or 'none'}"


def _keywords(contract: Contract) -> Iterator[str]:
    turn = contract.grammar
    for name, schema in contract.schemas.items():
        yield f"{name}:"
        if name in contract.plan.pinned:
            yield from _holders(schema, turn.functions[name] if turn else None)
        elif name in contract.plan.checked:
            yield from _holders(schema, None)
        else:
            yield "  not checked: an invalid call is counted, and delivered"
        if schema.problem:
            yield f"  not held as written: {schema.problem}"
    if contract.answer and turn:
        yield "the answer:"
        yield from _holders(contract.answer, turn.answer)


def _holders(schema: Schema, grammar: ValueGrammar | None) -> Iterator[str]:
    keywords = schema.normalised.keywords
    if grammar is None:
        yield f"  by validation: {', '.join(sorted(keywords))}"
        return
    held = keywords - {keyword.name for keyword in grammar.loose}
    loose = ", ".join(f"{name} at {path}" for name, path in sorted(grammar.loose))
    yield f"  by grammar: {', '.join(sorted(held)) or 'nothing'}"
    yield f"  by validation: {loose or 'nothing more'}"
