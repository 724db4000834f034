"""Guessing a call's text from its schema and the request's newest words."""
