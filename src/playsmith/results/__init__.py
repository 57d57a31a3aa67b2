"""What a run leaves and shows: its folder, logs, curves, progress and verdict."""
