"""A run as a folder: its checkpoints, progress and results."""
