"""Which seeds each step trains on, and the blocks that their layers compute on."""

from csa_dist.sampling.sampler import Sampler, fanouts_by_hop
from csa_dist.sampling.schedule import Schedule, owned_shards, shard_nodes

__all__ = ["Sampler", "Schedule", "fanouts_by_hop", "owned_shards", "shard_nodes"]
