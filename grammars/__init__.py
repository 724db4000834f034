"""xgrammar structural tags, derived from format descriptions and tool schemas."""
