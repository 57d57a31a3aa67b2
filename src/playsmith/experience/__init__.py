"""From a game's steps to what an algorithm learns from. NumPy only."""
