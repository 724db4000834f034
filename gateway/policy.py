"""What a turn may and must do, from `tool_choice`, `strict` and the server's settings."""

from dataclasses import dataclass, replace
from typing import Literal

from gateway.errors import RequestError
from gateway.request import Request, Tool
from parsers.description import Format

Level = Literal["auto", "repair", "function", "parameter"]
Constraint = Literal["free", "text_only", "tag", "json"]


@dataclass(frozen=True)
class Policy:
    level: Level = "repair"
    structural_tags: bool = True
    exclude_tools_when_none: bool = False


@dataclass(frozen=True)
class Plan:
    constraint: Constraint
    prompt_tools: tuple[Tool, ...] = ()
    callable_tools: tuple[Tool, ...] = ()
    # Names of the tools whose arguments the grammar forces to fit their schema.
    pinned: frozenset[str] = frozenset()
    must_call: bool = False
    single_call: bool = False
    # Those whose invalid calls are told to the model, and never delivered.
    checked: frozenset[str] = frozenset()
    # Whether the model may write any name, and is told if that tool cannot be called.
    open_names: bool = False

    def with_calls_banned(self) -> "Plan":
        """Calls are still read, since not every format's can be kept from being written."""
        return replace(self, constraint="text_only", must_call=False)


def plan_turn(request: Request, policy: Policy, format: Format) -> Plan:
    tools, choice = request.tools, request.tool_choice
    must_call = choice.mode in ("required", "named")
    offered = {tool.name for tool in tools}
    for name in choice.names or ():
        if name not in offered:
            message = f"tool_choice names {name!r}, which is not among the tools."
            raise RequestError(message, param="tool_choice")
    callable_tools = tuple(t for t in tools if choice.names is None or t.name in choice.names)
    if must_call and not callable_tools:
        message = "tool_choice requires a call, but there are no tools to call."
        raise RequestError(message, param="tool_choice")

    if not tools:
        return Plan("free")
    if choice.mode == "none":
        # Calls that have no marker cannot be banned, so the model must not be tempted.
        is_bannable = not format.spellings[0].only_at_start
        shows_tools = is_bannable and not policy.exclude_tools_when_none
        return Plan("text_only", prompt_tools=tools if shows_tools else ())
    if not callable_tools:
        return Plan("text_only", prompt_tools=tools)

    strict = frozenset(tool.name for tool in callable_tools if tool.strict or _has_grammar(tool))
    custom = frozenset(tool.name for tool in callable_tools if tool.custom)
    every = frozenset(tool.name for tool in callable_tools)
    repairs = policy.level == "repair"
    constraint: Constraint
    if not policy.structural_tags and must_call:
        constraint, pinned = "json", strict | custom if repairs else every
    elif not policy.structural_tags and not request.answer_format:
        constraint, pinned = "free", frozenset()
    elif (
        must_call
        or request.answer_format
        or choice.names is not None
        or strict
        or policy.level != "auto"
    ):
        constraint, pinned = "tag", every if policy.level == "parameter" else strict | custom
    else:
        constraint, pinned = "free", frozenset()
    return Plan(
        constraint,
        tools,
        callable_tools,
        pinned,
        must_call,
        single_call=choice.mode == "named" or not request.parallel_calls,
        checked=every if repairs else pinned,
        open_names=repairs and choice.mode != "named",
    )


def _has_grammar(tool: Tool) -> bool:
    return tool.custom is not None and tool.custom.syntax != "text"
