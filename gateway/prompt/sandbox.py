"""transformers' Jinja sandbox, with short cuts for what templates do with every message."""

from typing import Any

from jinja2 import Template
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from transformers.utils.chat_template_utils import _compile_jinja_template

from parsers.writer import to_json

_DICT_ATTRIBUTES = frozenset(dir(dict))
_LOOP_FACTS = frozenset(("first", "last", "index", "index0", "length", "previtem", "nextitem"))
_PLAIN_VALUES = frozenset((str, int, bool, list, dict, type(None)))
_ABSENT = object()


class _Sandbox(ImmutableSandboxedEnvironment):
    """Each short cut gives what the full checks would, on data that has no powers to guard."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        kind = type(obj)
        if kind is dict and attribute not in _DICT_ATTRIBUTES:
            value = obj.get(attribute, _ABSENT)
            return self.undefined(obj=obj, name=attribute) if value is _ABSENT else value
        if kind is Namespace and attribute[0] != "_":
            value = getattr(obj, attribute, _ABSENT)
            if type(value) in _PLAIN_VALUES:
                return value
        elif (kind is LoopContext and attribute in _LOOP_FACTS) or (
            kind is dict and attribute in ("get", "items")
        ):
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if function is not Namespace:
            return super().call(context, function, *args, **kwargs)
        # Jinja passes these along for functions that want the context.
        kwargs.pop("_loop_vars", None)
        kwargs.pop("_block_vars", None)
        return Namespace(*args, **kwargs)


def compile_template(source: str) -> Template:
    theirs = _compile_jinja_template(source).environment
    ours = _Sandbox(
        trim_blocks=theirs.trim_blocks,
        lstrip_blocks=theirs.lstrip_blocks,
        extensions=[type(extension) for extension in theirs.extensions.values()],
    )
    tojson = theirs.filters["tojson"]

    def quick_tojson(value: Any, *args: Any, **options: Any) -> Any:
        return tojson(value, *args, **options) if args or options else to_json(value)

    ours.filters, ours.globals = {**theirs.filters, "tojson": quick_tojson}, theirs.globals
    return ours.from_string(source)
