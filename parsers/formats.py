"""The formats that callgate knows."""

from parsers.description import Format, Wrapper

HERMES = Format(
    names=("hermes", "granite4"),
    call=Wrapper("<tool_call>\n", "\n</tool_call>"),
    separator="\n",
)

# No model's own syntax: what forced calls are held to when structural tags are off.
PLAIN_JSON = Format(names=("json",), section=Wrapper("[", "]"), separator=", ")

FORMATS: dict[str, Format] = {name: format for format in (HERMES,) for name in format.names}
