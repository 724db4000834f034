"""Once a request, before the engine: the prompt, the tag and the schemas to check."""
