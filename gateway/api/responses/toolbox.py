"""A request's tools under the flat names that the model sees, and the way back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gateway.api.common.fields import OtherType
from gateway.api.common.unsupported import cannot_force
from gateway.api.responses.body import AnyTool, Namespace
from gateway.errors import RequestError
from gateway.request import Tool, ToolChoice

# Where the tools that have no namespace live.
_DEFAULT_NAMESPACE = "functions"


@dataclass(slots=True)
class Entry:
    tool: Tool
    # As the client knows the tool.
    name: str
    namespace: str | None
    field: str


def flat_name(namespace: str | None, name: str) -> str:
    return f"{namespace}__{name}" if namespace and namespace != _DEFAULT_NAMESPACE else name


class Toolbox:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.left_out: list[str] = []

    def add(self, definitions: Sequence[AnyTool], field: str) -> list[str]:
        """Returns their names. A tool replaces an earlier one of the same name."""
        entries: list[Entry] = []
        for index, definition in enumerate(definitions):
            if isinstance(definition, OtherType):
                self.left_out.append(definition.type)
            elif isinstance(definition, Namespace):
                entries += _members(definition, f"{field}[{index}]")
            else:
                tool = definition.to_tool()
                entries.append(Entry(tool, tool.name, None, f"{field}[{index}]"))
        added: dict[str, Entry] = {}
        for entry in entries:
            if twin := added.get(flat := entry.tool.name):
                # Two tools, whose calls could not be told apart.
                if twin.name != entry.name:
                    message = f"Two tools are named {flat!r}."
                    raise RequestError(message, param=f"{entry.field}.name")
                self.left_out.append(f"{flat}.duplicate")
            added[flat] = entry
        self.entries |= added
        return list(added)

    def choice(self, choice: Any) -> ToolChoice:
        match choice:
            case "auto" | "required" | "none":
                return ToolChoice(choice)
            case {"type": "allowed_tools", "mode": "auto" | "required", "tools": list(allowed)}:
                return ToolChoice(choice["mode"], self._names(allowed))
            case {"type": "function" | "custom"}:
                names = self._names([choice])
                if len(names) == 1:
                    return ToolChoice("named", names)
                message = f"tool_choice fits {len(names)} tools. Add the namespace."
                raise RequestError(message, param="tool_choice")
            case {"type": "namespace"}:
                return ToolChoice("required", self._names([choice]))
            case {"type": str(hosted)} if hosted != "allowed_tools":
                raise cannot_force(hosted)
        raise _bad_choice()

    def _names(self, references: list[object]) -> tuple[str, ...]:
        """A name that fits no tool is kept, for the policy to report."""
        groups: dict[tuple[str, str | None], list[str]] = {}
        for flat, entry in self.entries.items():
            groups.setdefault(("namespace", entry.namespace), []).append(flat)
            groups.setdefault(("tool", entry.name), []).append(flat)
        names: list[str] = []
        for kind, name in dict.fromkeys(filter(None, map(_meaning, references))):
            exact = kind == "tool" and name in self.entries
            names += [name] if exact else groups.get((kind, name), [name])
        return tuple(dict.fromkeys(names))


def _meaning(reference: object) -> tuple[str, str] | None:
    match reference:
        case {"type": "function" | "custom", "name": str(name), "namespace": str(namespace)}:
            return "tool", flat_name(namespace, name)
        case {"type": "function" | "custom", "name": str(name)}:
            return "tool", name
        case {"type": "namespace", "name": str(name)}:
            return "namespace", name
        case {"type": str(hosted)} if hosted not in ("function", "custom", "namespace"):
            return None
    raise _bad_choice()


def _members(namespace: Namespace, field: str) -> Iterator[Entry]:
    for index, definition in enumerate(namespace.tools):
        tool = replace(definition.to_tool(), name=flat_name(namespace.name, definition.name))
        if index == 0 and namespace.description:
            # Templates have no place for a group's description, and once is enough.
            about = f"About the {namespace.name} tools: {namespace.description}"
            tool = replace(tool, description=f"{tool.description}\n\n{about}".lstrip())
        yield Entry(tool, definition.name, namespace.name, f"{field}.tools[{index}]")


def _bad_choice() -> RequestError:
    return RequestError(
        'tool_choice must be "auto", "required", "none", a tool as {"type": "function" or '
        '"custom", "name": ...}, or {"type": "allowed_tools", "mode": "auto" or "required", '
        '"tools": [tools]}.',
        param="tool_choice",
    )
