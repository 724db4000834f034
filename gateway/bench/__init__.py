"""Measuring OpenAI-compatible servers on BFCL cases: load, build bodies, run, score, report."""
