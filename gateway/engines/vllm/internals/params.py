"""Sampling parameters that skip two of vLLM's checks."""

from typing import Any

from vllm import SamplingParams

from gateway.engines.vllm.drafting import is_stepwise


class TrustedParams(SamplingParams):
    def verify(
        self,
        model_config: Any,
        speculative_config: Any,
        structured_outputs_config: Any,
        tokenizer: Any,
    ) -> None:
        """Leaves out the tag, which vLLM would parse on the event loop for every request."""
        # With our repairs of that release, every sampling parameter works.
        speculation = None if is_stepwise(speculative_config) else speculative_config
        super().verify(model_config, speculation, None, tokenizer)
        if self.structured_outputs:
            self.structured_outputs._backend = structured_outputs_config.backend
