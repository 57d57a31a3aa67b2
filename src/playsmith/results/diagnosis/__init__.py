"""Reads a run's folder, and says whether each behavior learned, and if not, why."""
