"""The sharded store of each edge's past attention."""

from csa_dist.history.store import HistoryStore

__all__ = ["HistoryStore"]
