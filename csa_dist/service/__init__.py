"""All that imports Ray: the embedded runtime, Train, Tune and Jobs."""
