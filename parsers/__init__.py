"""Tool-call formats: their descriptions, and the reader and writer derived from them."""
