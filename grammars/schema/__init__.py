"""From a client's JSON Schema to its `Shape` and its validator."""
