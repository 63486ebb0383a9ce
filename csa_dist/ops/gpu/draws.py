"""The hash of `ops/draws.py`, in 32-bit arithmetic."""

import triton
import triton.language as tl

from csa_dist.ops import draws

MIX_FIRST, MIX_SECOND, STRIDE = map(tl.constexpr, (draws.MIX_FIRST, draws.MIX_SECOND, draws.STRIDE))


@triton.jit
def _mix(x: tl.tensor) -> tl.tensor:
    x = (x ^ (x >> 16)) * MIX_FIRST
    x = (x ^ (x >> 15)) * MIX_SECOND
    return x ^ (x >> 16)


@triton.jit
def stream_of(key_address: tl.tensor, ids: tl.tensor) -> tl.tensor:
    key, wide = tl.load(key_address).to(tl.uint32), ids.to(tl.int64)
    return _mix(_mix(wide.to(tl.uint32) ^ key) + key + (wide >> 32).to(tl.uint32))


@triton.jit
def bits_at(streams: tl.tensor, channels: tl.tensor) -> tl.tensor:
    return _mix(streams + channels.to(tl.uint32) * STRIDE)


@triton.jit
def uniform_at(streams: tl.tensor, channels: tl.tensor) -> tl.tensor:
    return (bits_at(streams, channels) >> 8).to(tl.float32) * (1.0 / (1 << 24))
