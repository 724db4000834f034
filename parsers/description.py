"""The parts from which a format is described.

Every spelling is one envelope, in which any marker may be empty:

    section.open (call.open HEAD ARGUMENTS call.close){separator} section.close stop

Markers are given as the model's template writes them. The reader takes any whitespace, or none,
between their words; the grammar takes some where the template has some, and beside brackets.
"""

import re
import string
from dataclasses import dataclass, field
from functools import cache, cached_property

from parsers.markers import shared_length

# What a model may make up a tool's name of. A name with other characters has to be listed.
NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-/"
LONGEST_ADDRESS = 128

# Tags that are built of several tokens, and mean something only as a whole.
_COMPOUND = r"\]<\]minimax\[>\[</?\w*>?|<\|(?:open|close)\|>\w+(?:<\|sep\|>)?|</?｜DSML｜ \w+>?"
_TAG = rf"{_COMPOUND}|<[^<>\s]+>|\[[A-Z_]+\]"
_WORD = re.compile(rf"{_TAG}|<\w+:\w+|[\[\]{{}},:]|\S[^\s<\[\]{{}},:]*")


@cache
def words(marker: str) -> tuple[str, ...]:
    """A marker's tags, brackets and other runs of text."""
    return tuple(_WORD.findall(marker))


def tags(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.findall(_TAG, text)))


@dataclass(frozen=True)
class Wrapper:
    open: str = ""
    close: str = ""


@dataclass(frozen=True)
class CallId:
    """An id that the model writes into a call. Clients get ids of ours instead."""

    # Its key in a `JsonHead`, or what parts it from the name in a `NameHead`.
    label: str
    # `index` counts calls across the conversation.
    template: str = "{index}"
    pattern: str = "[0-9]{1,6}"
    before_name: bool = False


@dataclass(frozen=True)
class JsonHead:
    """A call spelled as one JSON object that holds its name and its arguments."""

    name_key: str = "name"
    # The first is canonical; the reader takes any of them.
    argument_keys: tuple[str, ...] = ("arguments", "parameters")


@dataclass(frozen=True)
class NameHead:
    """A call that starts with its bare name. `end` stands between that and the arguments."""

    end: str = ""
    # What may come between the name and `end`. If there are any, the reader skips whatever does.
    fillers: tuple[str, ...] = ()


@dataclass(frozen=True)
class JsonArguments:
    """`{"a": "x", "n": 1}`"""


@dataclass(frozen=True)
class PythonArguments:
    """`(a="x", n=1)`, with Python's literals or JSON's."""


@dataclass(frozen=True)
class GemmaArguments:
    """`{a:DxD,n:1}`, with bare keys, and strings between delimiters and without escapes."""

    delimiter: str


@dataclass(frozen=True)
class TaggedArguments:
    """`key.open a key.close padding x padding close after`, once for each argument.

    A string is written as it is and anything else as JSON, so only the schema tells them apart,
    unless the format marks JSON values with a `json_key_close` of their own. In that, `{type}`
    stands for the value's type.
    """

    key: Wrapper
    close: str
    padding: str = ""
    after: str = ""
    json_key_close: str = ""
    # What a string stands in if it has a line break, `<` or `&`.
    verbatim: Wrapper | None = None

    @cached_property
    def json_key_closes(self) -> tuple[str, ...]:
        types = ("number", "integer", "boolean", "null", "array", "object")
        closes = (self.json_key_close.format(type=type) for type in types)
        return tuple(filter(None, dict.fromkeys(closes)))


@dataclass(frozen=True)
class ElementArguments(TaggedArguments):
    """Tagged all the way down. `close` repeats the `{key}`, and an array's keys are all `item`."""

    item: str = "item"

    @cached_property
    def closing(self) -> Wrapper:
        before, _, after = self.close.partition("{key}")
        return Wrapper(before, after)

    @cached_property
    def tag_start(self) -> str:
        """What opening and closing tags both begin with, and no text can hold."""
        return self.close[: shared_length(self.close, self.key.open)]


ArgumentSyntax = JsonArguments | PythonArguments | GemmaArguments | TaggedArguments


@dataclass(frozen=True)
class Framing:
    """For a turn of several messages: what may stand before, between and after calls."""

    marks: tuple[str, ...]
    # What surrounds the name of a message's recipient. A call has the name again, and that counts.
    address: Wrapper | None = None


@dataclass(frozen=True)
class Spelling:
    section: Wrapper = field(default_factory=Wrapper)
    call: Wrapper = field(default_factory=Wrapper)
    separator: str = ""
    head: JsonHead | NameHead = field(default_factory=JsonHead)
    arguments: ArgumentSyntax = field(default_factory=JsonArguments)
    id: CallId | None = None
    # A last marker that may be a stop token, which no grammar can demand.
    stop: str = ""
    # For an opener that plain text has too. It counts only where the answer begins, and only if
    # the name of a tool follows.
    only_at_start: bool = False
    # Set this where the first word is too little to tell a call by.
    long_opener: str = ""
    framing: Framing | None = None

    def __post_init__(self) -> None:
        if isinstance(self.head, JsonHead) and not isinstance(self.arguments, JsonArguments):
            raise ValueError("a JsonHead takes JsonArguments")
        if not self.opener:
            raise ValueError("a spelling needs section.open, call.open or a JsonHead")

    @cached_property
    def opening(self) -> str:
        """All the fixed text before the first call's head."""
        return self.section.open + self.call.open

    @property
    def is_open_ended(self) -> bool:
        """Whether nothing but the text that follows a call tells if there is another."""
        return not self.section.close and not self.call.open

    @cached_property
    def opener(self) -> str:
        """The text that ends a plain answer and starts calls, for reader and grammar alike."""
        brace = "{" if isinstance(self.head, JsonHead) else ""
        return self.long_opener or next(iter(words(self.opening)), brace)


@dataclass(frozen=True)
class Thinking:
    """How a checkpoint sets its reasoning, and then its answer, apart."""

    names: tuple[str, ...] = ()
    spellings: tuple[Wrapper, ...] = ()
    answer: Wrapper = field(default_factory=Wrapper)
    answer_wraps_calls: bool = False
    # Whether reasoning may begin again once the answer has.
    recurs: bool = False

    @cached_property
    def markers(self) -> tuple[str, ...]:
        wrappers = (*self.spellings, self.answer)
        return tuple(filter(None, (m.strip() for w in wrappers for m in (w.open, w.close))))


@dataclass(frozen=True)
class Format:
    names: tuple[str, ...]
    # The first is the one that the writer uses.
    spellings: tuple[Spelling, ...]
    # Set where the family has markers of its own, so that none need to be detected.
    thinking: Thinking | None = None
    # Markup that is left out of the answer, from `open` to `close`.
    hidden: tuple[Wrapper, ...] = ()
    # The same within a sentence, where the whitespace around it is text.
    citations: tuple[Wrapper, ...] = ()
    single_call: bool = False
    # What the template needs the ids of past calls to look like, from `name` and `index`.
    history_id: str = ""
    # Other formats' names that also mean this one, where the template writes it.
    variant_of: tuple[str, ...] = ()
    # Text that only this family's templates have, for those that show neither calls nor markers.
    signs: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len({spelling.arguments for spelling in self.spellings}) != 1:
            raise ValueError("a format needs spellings, all with the same syntax for arguments")

    @cached_property
    def markup(self) -> str:
        """Every tag in the description, to tell which of a tokenizer's tokens are markup."""
        return " ".join(tags(repr(self)))

    @cached_property
    def openers(self) -> tuple[str, ...]:
        """What starts calls anywhere in an answer."""
        return tuple(dict.fromkeys(s.opener for s in self.spellings if not s.only_at_start))

    def opened_by(self, opener: str) -> list[Spelling]:
        return [s for s in self.spellings if s.opener == opener and not s.only_at_start]

    @cached_property
    def closers(self) -> tuple[str, ...]:
        """The tags that end calls, which belong in no plain answer."""
        endings = (s.call.close + s.section.close for s in self.spellings if not s.only_at_start)
        last = (word for ending in endings for word in words(ending)[-1:])
        return tuple(dict.fromkeys(word for word in last if re.fullmatch(_TAG, word)))
