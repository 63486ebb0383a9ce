"""From listed edges with columns to edge features, and to totals for each node."""
