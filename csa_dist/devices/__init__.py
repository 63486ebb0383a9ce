"""Where a worker computes: its group, its device, and where its arrays lie."""
