"""HTTP APIs, each a thin translation of the one request type and the one event stream."""
