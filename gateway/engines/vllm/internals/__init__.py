"""All that reaches into vLLM's private parts. Each is used only on releases it was tested on."""

import vllm

RELEASE = ".".join(vllm.__version__.split(".")[:2])

# `front_ends.py`, `params.py` and `parser_registry.py`.
IS_FRONT_END_KNOWN = RELEASE in ("0.32", "0.36")
# Drafting needs `jobs.py`, with `overlapped.py` and `runner.py` on the one release, and with
# `stepwise.py` and `mending.py` on the other's CPU build.
OVERLAPPED_RELEASE, STEPWISE_RELEASE = "0.36", "0.32"
