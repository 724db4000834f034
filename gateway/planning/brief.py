"""What the drafter is told of a request."""

from gateway.drafting.brief import Brief, focus_of
from gateway.drafting.toolkit import write_toolkit
from gateway.planning.contract import Contract
from gateway.request import Request


def brief_for(request: Request, contract: Contract) -> Brief:
    plan, format = contract.plan, contract.format
    if not plan.callable_tools or format is None:
        return Brief()
    toolkit = write_toolkit(format.spellings[0], plan.callable_tools, contract.schemas)
    return Brief(toolkit, focus_of(request.messages), request.past_calls, contract.is_single)
