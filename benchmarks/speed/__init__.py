"""The table in docs/performance.md."""
