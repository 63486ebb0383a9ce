"""The GPU path: a report from a real one, and counts that need none."""
