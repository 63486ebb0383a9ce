"""Searches and comparisons: what to try, what came of it, and what that shows. Imports no Ray."""
