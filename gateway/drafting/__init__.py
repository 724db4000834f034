"""Guessing a turn's next tokens, which the engine then verifies in one pass."""
