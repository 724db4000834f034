"""vLLM servers on other machines."""
