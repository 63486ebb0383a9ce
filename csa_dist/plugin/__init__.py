"""CSA for a user's own PyG model, in their own training loop."""

from csa_dist.plugin.module import CSA

__all__ = ["CSA"]
