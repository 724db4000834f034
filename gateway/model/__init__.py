"""Once at start-up: finding out how this checkpoint speaks."""
