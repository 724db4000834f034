"""The parts of the reader, from a position in the text up to a section of calls."""
