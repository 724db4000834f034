"""What the drafter is told of a request."""

from gateway.drafting.brief import Brief, focus_of
from gateway.drafting.calls.toolkit import write_toolkit
from gateway.planning.contract import Contract
from gateway.request import Request
from parsers.description import JsonArguments, PythonArguments, Spelling


def brief_for(request: Request, contract: Contract) -> Brief:
    plan, format = contract.plan, contract.format
    if not plan.callable_tools or format is None:
        return Brief()
    spelling = format.spellings[0]
    return Brief(
        write_toolkit(spelling, plan.callable_tools, contract.schemas),
        focus_of(request.messages),
        request.past_calls,
        contract.is_single,
        escapes=has_escapes(spelling),
    )


def has_escapes(spelling: Spelling) -> bool:
    return isinstance(spelling.arguments, JsonArguments | PythonArguments)
