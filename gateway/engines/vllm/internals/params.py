"""Sampling parameters that skip two of vLLM's checks."""

from typing import Any

from vllm import SamplingParams

from gateway.engines.vllm.drafting import is_ours


class TrustedParams(SamplingParams):
    def verify(
        self,
        model_config: Any,
        speculative_config: Any,
        structured_outputs_config: Any,
        tokenizer: Any,
    ) -> None:
        """Leaves out the tag, which vLLM would parse on the event loop for every request."""
        # Under our drafter, every sampling parameter works.
        speculation = None if is_ours(speculative_config) else speculative_config
        super().verify(model_config, speculation, None, tokenizer)
        if self.structured_outputs:
            self.structured_outputs._backend = structured_outputs_config.backend
