"""One training run: its start, its loop, and all that decides its course."""
