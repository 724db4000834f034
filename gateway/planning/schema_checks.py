"""Checking a request's schemas, before any other work is done on it."""

from dataclasses import dataclass

from gateway.errors import RequestError
from gateway.policy import Plan
from gateway.request import Request, Tool
from grammars.confinement import Budget
from grammars.schema.checked import MAX_SCHEMA_BYTES, Schema, answer_schema, parameters_schema

MAX_TOOLS = 1024
MAX_READING_SECONDS = 1


@dataclass(frozen=True)
class Schemas:
    # One for each tool that may be called.
    tools: dict[str, Schema]
    answer: Schema | None

    @property
    def sloppy(self) -> list[str]:
        """The names of those that are not held just as they were written."""
        tools = [f"{name}.parameters" for name, schema in self.tools.items() if schema.problem]
        return [*tools, "response_format"] if self.answer and self.answer.problem else tools


def check_schemas(request: Request, plan: Plan) -> Schemas:
    return Schemas(_tool_schemas(plan), None if plan.must_call else _answer_schema(request))


def _tool_schemas(plan: Plan) -> dict[str, Schema]:
    if len(plan.callable_tools) > MAX_TOOLS:
        raise RequestError(f"A request can have at most {MAX_TOOLS:,} tools.", param="tools")
    schemas, size, budget = {}, 0, Budget(MAX_READING_SECONDS)
    for tool in plan.callable_tools:
        if budget.is_spent():
            message = f"Reading the tools' schemas takes over {MAX_READING_SECONDS} s of CPU time."
            raise RequestError(message, param="tools")
        schema = schemas[tool.name] = tool_schema(tool)
        _refuse_if_unusable(tool, schema, plan)
        if (size := size + schema.size) > MAX_SCHEMA_BYTES:
            message = f"The tools' schemas are larger than {MAX_SCHEMA_BYTES >> 20} MiB in all."
            raise RequestError(message, param="tools")
    return schemas


def _refuse_if_unusable(tool: Tool, schema: Schema, plan: Plan) -> None:
    is_binding = tool.name in plan.pinned and (tool.strict or tool.custom)
    if schema.is_oversized or (schema.problem and is_binding):
        raise RequestError(
            f"The parameters of tool {tool.name!r} cannot be enforced: {schema.problem}",
            param=f"tools[{plan.prompt_tools.index(tool)}]",
            code="invalid_function_parameters",
        )


def _answer_schema(request: Request) -> Schema | None:
    if request.answer_format is None:
        return None
    schema = answer_schema(request.answer_format.schema)
    if schema.is_oversized or (schema.problem and request.answer_format.strict):
        raise RequestError(
            f"The schema for the answer cannot be enforced: {schema.problem}",
            param="response_format",
            code="invalid_json_schema",
        )
    return schema


def tool_schema(tool: Tool) -> Schema:
    lark = tool.custom.definition if tool.custom and tool.custom.syntax == "lark" else None
    return parameters_schema(tool.schema, lark)
