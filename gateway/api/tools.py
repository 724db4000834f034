"""A request's tools, whichever API spelled them."""

from collections.abc import Iterable

from gateway.errors import RequestError
from gateway.request import Tool


def distinct(tools_with_fields: Iterable[tuple[Tool, str]]) -> tuple[Tool, ...]:
    tools: dict[str, Tool] = {}
    for tool, field in tools_with_fields:
        if tool.name in tools:
            raise RequestError(f"Two tools are named {tool.name!r}.", param=f"{field}.name")
        tools[tool.name] = tool
    return tuple(tools.values())
