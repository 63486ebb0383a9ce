"""Users' own node tables and edge lists."""

from csa_dist.graph.tables.options import TableOptions
from csa_dist.graph.tables.reader import read_tables

__all__ = ["TableOptions", "read_tables"]
