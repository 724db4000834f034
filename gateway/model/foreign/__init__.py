"""Formats that have no description of ours, read by other projects' parsers."""
