"""All that reaches into vLLM's private parts. Each is used only on releases it was tested on."""

import vllm

_RELEASE = ".".join(vllm.__version__.split(".")[:2])

# `params.py` and `parser_registry.py`.
IS_FRONT_END_KNOWN = _RELEASE in ("0.32", "0.36")
# `scheduler.py` and `worker.py`, which drafting needs.
IS_CORE_KNOWN = _RELEASE == "0.32"
