"""A format of your own, as a plugin. Its reader, grammar and writer all follow from this.

    callgate serve MODEL --tool-parser-plugin examples/format_plugin.py --tool-call-parser actions

The model writes:

    <actions>
    <do>get_weather<with>{"city": "Oslo"}</do>
    <do>get_time<with>{}</do>
    </actions>
"""

from parsers.description import Format, JsonArguments, NameHead, Spelling, Wrapper
from parsers.formats import register

register(
    Format(
        names=("actions",),
        spellings=(
            Spelling(
                # Around all of a turn's calls. Its first tag is what ends plain text.
                section=Wrapper("<actions>\n", "\n</actions>"),
                # Around each call, and between two.
                call=Wrapper("<do>", "</do>"),
                separator="\n",
                # A call starts with its bare name, and this marker ends the name.
                head=NameHead("<with>"),
                arguments=JsonArguments(),
            ),
        ),
    )
)
