"""A request's way through the front end, in words."""

import sys
from collections.abc import Iterator

from gateway.admission import check_schemas
from gateway.contract import Contract, draw_up
from gateway.family import Family
from gateway.policy import Plan, Policy, plan_turn
from gateway.prompt.builder import PromptBuilder
from gateway.request import Request
from gateway.schemas import Schema
from grammars.arguments import Fragment

_CONSTRAINTS = {
    "free": "none for calls",
    "text_only": "call markers are banned",
    "tag": "a structural tag",
    "json": "a plain JSON array of calls",
}


def explain(request: Request, policy: Policy, family: Family, prompts: PromptBuilder) -> str:
    plan = plan_turn(request, policy, family.format)
    schemas = check_schemas(request, plan)
    prompt = prompts.build(request, plan.prompt_tools, sys.maxsize)
    contract = draw_up(request, plan, schemas, family, prompts.ending_of(prompt))
    sections = {
        f"Prompt ({len(prompt)} tokens)": prompts.tokenizer.text_of(prompt),
        "Policy": "\n".join(_decision(plan, policy, family)),
        "Keywords": "\n".join(_keywords(contract)) or "There is no schema to hold.",
        "Structural tag": contract.tag or "None.",
    }
    return "\n\n".join(f"== {title}\n{text}" for title, text in sections.items())


def _decision(plan: Plan, policy: Policy, family: Family) -> Iterator[str]:
    yield f"format: {family.description}"
    yield f"level: {policy.level}"
    yield f"constraint: {_CONSTRAINTS[plan.constraint]}"
    count = "one call" if plan.single_call else "any number of calls"
    verb = "must" if plan.must_call else "may"
    yield f"the model {verb} make {count if plan.callable_tools else 'no call'}"
    yield f"callable: {', '.join(tool.name for tool in plan.callable_tools) or 'none'}"
    yield f"pinned: {', '.join(sorted(plan.pinned)) or 'none'}"


def _keywords(contract: Contract) -> Iterator[str]:
    turn = contract.grammar.turn if contract.grammar else None
    for name, schema in contract.schemas.items():
        yield f"{name}:"
        if name in contract.plan.pinned:
            yield from _holders(schema, turn.functions[name] if turn else None)
        else:
            yield "  not pinned: an invalid call is counted, and delivered"
        if schema.problem:
            yield f"  unchecked: {schema.problem}"
    if contract.answer and turn:
        yield "the answer:"
        yield from _holders(contract.answer, turn.answer)


def _holders(schema: Schema, fragment: Fragment | None) -> Iterator[str]:
    keywords = schema.normalised.keywords
    if fragment is None:
        yield f"  by validation: {', '.join(sorted(keywords))}"
        return
    held = keywords - {keyword.name for keyword in fragment.loose}
    loose = ", ".join(f"{name} at {path}" for name, path in sorted(fragment.loose))
    yield f"  by grammar: {', '.join(sorted(held)) or 'nothing'}"
    yield f"  by validation: {loose or 'nothing more'}"
    yield "  held back until it is validated" if loose else "  streams as it is generated"
