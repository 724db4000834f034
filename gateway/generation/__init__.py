"""Once a choice, on the engine's tokens: reading, validating and trying again."""
