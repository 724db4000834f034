"""vLLM's tables of tool parsers."""

import logging

from vllm.tool_parsers import ToolParserManager

from gateway.engines.vllm.internals import IS_FRONT_END_KNOWN


def plugged_in_names() -> set[str]:
    """Those whose parser, lazy or loaded, is not vLLM's own."""
    if not IS_FRONT_END_KNOWN:
        logging.getLogger(__name__).warning("On this vLLM, no plugin takes over a built-in name.")
        return set()
    modules = {name: module for name, (module, _) in ToolParserManager.lazy_parsers.items()}
    modules |= {name: kind.__module__ for name, kind in ToolParserManager.tool_parsers.items()}
    return {name for name, module in modules.items() if not module.startswith("vllm.")}
