"""Engines: token ids and a structural tag in, token ids out."""
