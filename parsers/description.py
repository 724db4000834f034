"""The parts from which a format is described.

Every format is one envelope, in which any marker may be empty:

    section.open (call.open HEAD call.close){separator} section.close

Markers are given in their canonical spelling, which the writer and the grammar use. The reader
takes any whitespace, or none, around them.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Wrapper:
    open: str = ""
    close: str = ""


@dataclass(frozen=True)
class JsonHead:
    """A call spelled as one JSON object that holds its name and its arguments."""

    name_key: str = "name"
    # The first is canonical; the reader takes any of them.
    argument_keys: tuple[str, ...] = ("arguments", "parameters")


@dataclass(frozen=True)
class Format:
    names: tuple[str, ...]
    section: Wrapper = field(default_factory=Wrapper)
    call: Wrapper = field(default_factory=Wrapper)
    separator: str = ""
    head: JsonHead = field(default_factory=JsonHead)

    @property
    def opener(self) -> str:
        """The text that ends a plain answer and starts calls, for reader and grammar alike."""
        return (self.section.open or self.call.open).strip()

    @property
    def markers(self) -> tuple[str, ...]:
        """All the markup, none of which belongs in a plain answer."""
        spellings = (self.section.open, self.call.open, self.call.close, self.section.close)
        return tuple(marker for spelling in spellings if (marker := spelling.strip()))
