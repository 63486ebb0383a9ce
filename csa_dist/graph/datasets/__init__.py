"""Named data sets: where they come from, and a reader for each layout. None writes beside its files."""
