"""Checking JSON text against one schema: here if that is sure to be quick, and else confined."""

import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, TypeVar

from jsonschema_rs import Validator

from grammars.confinement import Overrun, confined
from grammars.languages.lark import fits_grammar
from grammars.schema.validation import Violation, build_validator, has_lasting_violation, violations
from parsers.json_spelling import Json
from parsers.shapes import CUSTOM_KEY

T = TypeVar("T")

_MAX_VIOLATIONS = 5
# Without these, each part of a schema meets each part of a value at most once.
_UNBOUNDED = re.compile(r'[rR]ef":"|"pattern":"|"patternProperties":|"unevaluated')
# The schema's characters times the text's values: milliseconds at the worst.
_QUICK_WORK = 500_000


@dataclass(frozen=True)
class Checker:
    # Compact JSON, which is known to be a valid schema.
    schema: str = "{}"
    # A custom tool's grammar, which its one string must fit too.
    ebnf: str | None = None

    def violations(self, text: str, *, unique_keys: bool = True) -> list[Violation]:
        """The first few ways in which the text breaks the schema."""
        try:
            return self._bounded(self._violations, text, unique_keys)
        except Overrun:
            return [Violation("cost", "/", "it takes too long to check against its schema")]

    def rules_out(self, beginning: str) -> bool:
        """Whether JSON that begins so is invalid, however it goes on."""
        try:
            return self._bounded(self._rules_out, beginning)
        except Overrun:
            return True

    def _bounded(self, check: Callable[..., T], text: str, *more: object) -> T:
        values = 1 + text.count(",") + text.count("[") + text.count("{")
        if self._is_bounded and len(self.schema) * values <= _QUICK_WORK:
            return check(text, *more)
        return confined(check, text, *more)

    def _violations(self, text: str, unique_keys: bool) -> list[Violation]:
        try:
            value = json.loads(text, object_pairs_hook=_unrepeated if unique_keys else None)
        except _RepeatedKey as key:
            return [Violation("properties", "/", f"the key {key} is given twice")]
        except (ValueError, RecursionError):
            return [Violation("type", "/", "it is not valid JSON")]
        if found := list(islice(violations(self._validator, value), _MAX_VIOLATIONS)):
            return found
        if self.ebnf and not fits_grammar(self.ebnf, value[CUSTOM_KEY]):
            return [Violation("grammar", f"/{CUSTOM_KEY}", "it does not fit the tool's grammar")]
        return []

    def _rules_out(self, beginning: str) -> bool:
        return has_lasting_violation(self._validator, beginning)

    @cached_property
    def _is_bounded(self) -> bool:
        return not (self.ebnf or _UNBOUNDED.search(self.schema))

    @cached_property
    def _validator(self) -> Validator:
        return build_validator(json.loads(self.schema))

    def __reduce__(self) -> tuple[object, ...]:
        return _recent_checker, (self.schema, self.ebnf)


@lru_cache(maxsize=8)
def _recent_checker(schema: str, ebnf: str | None) -> Checker:
    """So that a worker keeps the validators that it has built."""
    return Checker(schema, ebnf)


class _RepeatedKey(Exception):
    pass


def _unrepeated(pairs: list[tuple[str, Any]]) -> Json:
    if len(members := dict(pairs)) < len(pairs):
        raise _RepeatedKey(json.dumps(Counter(key for key, _ in pairs).most_common(1)[0][0]))
    return members
