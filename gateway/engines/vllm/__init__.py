"""The embedded vLLM."""
