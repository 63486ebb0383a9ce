"""Graphs that a run makes from the prepared one."""
