"""transformers' Jinja sandbox, with short cuts for what templates do with every message.

Each gives what the full checks would, on data that has no powers to guard.
"""

from types import BuiltinMethodType
from typing import Any

from jinja2 import Template, nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from transformers.utils.chat_template_utils import _compile_jinja_template

from parsers.json_spelling import to_json

_DICT_ATTRIBUTES = frozenset(dir(dict))
_HARMLESS: dict[type, set[str]] = {
    LoopContext: {"first", "last", "index", "index0", "length", "previtem", "nextitem"},
    dict: {"get", "items"},
    str: {"startswith", "endswith", "split", "strip", "lstrip", "rstrip", "replace"},
}


class _Variables(Namespace):
    """A namespace whose variables are ordinary attributes. None starts with an underscore."""

    __getattribute__ = object.__getattribute__
    __setitem__ = object.__setattr__

    def __init__(self, /, *args: Any, **variables: Any) -> None:
        self.__dict__ = dict(*args, **variables) if args else variables
        for name in self.__dict__:
            if name[:1] == "_":
                raise SecurityError(f"a namespace cannot hold {name!r}")

    def __repr__(self) -> str:
        return f"<Namespace {vars(self)!r}>"


class _Generator(CodeGenerator):
    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        """Looks a dictionary's key up on the spot, which spares a call."""
        if node.attr in _DICT_ATTRIBUTES:
            return super().visit_Getattr(node, frame)
        key = repr(node.attr)
        self.write(f"(held[{key}] if type(held := ")
        self.visit(node.node, frame)
        return self.write(f") is dict and {key} in held else environment.getattr(held, {key}))")

    def visit_NSRef(self, node: nodes.NSRef, frame: Frame) -> None:
        if node.attr.startswith("_"):
            raise SecurityError(f"a namespace cannot hold {node.attr!r}")
        super().visit_NSRef(node, frame)


class _Sandbox(ImmutableSandboxedEnvironment):
    code_generator_class = _Generator

    def getattr(self, obj: Any, attribute: str) -> Any:
        kind = type(obj)
        if kind is _Variables and attribute in obj.__dict__:
            return obj.__dict__[attribute]
        if attribute in _HARMLESS.get(kind, ()):
            return getattr(obj, attribute)
        if kind is dict and attribute not in _DICT_ATTRIBUTES and attribute not in obj:
            return self.undefined(obj=obj, name=attribute)
        return super().getattr(obj, attribute)

    def call(
        self,
        context: Context,
        function: Any,
        /,
        *args: Any,
        # Jinja passes these along for functions that want the context.
        _loop_vars: Any = None,
        _block_vars: Any = None,
        **kwargs: Any,
    ) -> Any:
        if function is _Variables or type(function) is BuiltinMethodType:
            return function(*args, **kwargs)
        if type(function) is Macro:
            return function(context.eval_ctx, *args, **kwargs)
        kwargs |= {"_loop_vars": _loop_vars, "_block_vars": _block_vars}
        return super().call(context, function, *args, **kwargs)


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

    ours.filters = {**theirs.filters, "tojson": quick_tojson}
    ours.globals = {**theirs.globals, "namespace": _Variables}
    return ours.from_string(source)
