"""When does supervising attention help? See docs/study.md."""
