"""The Trainer, written once for the desktop and the shipped game. NumPy only."""
