"""A plan made concrete for one format: the tag to generate under and the schemas to check."""

from dataclasses import dataclass

from gateway.errors import RequestError
from gateway.policy import Plan
from gateway.request import Tool
from gateway.schemas import ToolSchema, tool_schema
from grammars import turn
from grammars.arguments import ANY_OBJECT
from parsers.description import Format
from parsers.formats import PLAIN_JSON


@dataclass(frozen=True)
class Contract:
    plan: Plan
    format: Format
    tag: str | None
    # One for each tool that may be called.
    schemas: dict[str, ToolSchema]


def draw_up(plan: Plan, native: Format) -> Contract:
    format = PLAIN_JSON if plan.constraint == "json" else native
    schemas = {tool.name: _usable_schema(tool, plan) for tool in plan.callable_tools}
    if plan.constraint == "free":
        tag = None
    elif plan.constraint == "text_only":
        tag = turn.text_only(format)
    else:
        functions = {
            name: schema.grammar if name in plan.pinned else ANY_OBJECT
            for name, schema in schemas.items()
        }
        build = turn.calls_only if plan.must_call else turn.text_or_calls
        tag = build(format, functions, single=plan.single_call)
    return Contract(plan, format, tag, schemas)


def _usable_schema(tool: Tool, plan: Plan) -> ToolSchema:
    schema = tool_schema(tool.schema)
    # Validation alone can hold a tool that did not ask for strictness.
    if schema.problem and tool.name in plan.pinned and (tool.strict or schema.validator is None):
        raise RequestError(
            f"The parameters of tool {tool.name!r} cannot be enforced: {schema.problem}",
            param=f"tools[{plan.prompt_tools.index(tool)}]",
            code="invalid_function_parameters",
        )
    return schema
