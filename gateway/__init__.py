"""The callgate server."""
