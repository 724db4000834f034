"""Loading a file that registers formats: descriptions of ours, or parsers in vLLM's style."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from gateway.errors import StartupError
from parsers.formats import FORMATS


def load_plugin(file: str | None) -> None:
    if not file:
        return
    # Under its own name, by which `register_lazy_module` will look for it.
    name = Path(file).stem
    spec = spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise StartupError(f"A plugin's flag takes a .py file, not {file!r}.")
    module = module_from_spec(spec)
    sys.modules.setdefault(name, module)
    try:
        spec.loader.exec_module(module)
    # A plugin is a program, and raises whatever it likes.
    except Exception as error:
        raise StartupError(f"The plugin {file} failed: {type(error).__name__}: {error}") from error
    if "vllm.tool_parsers" in sys.modules:
        from gateway.engines.vllm.internals.parser_registry import plugged_in_names

        # As in vLLM, a plugin may take over a built-in name.
        for taken in plugged_in_names():
            FORMATS.pop(taken, None)
