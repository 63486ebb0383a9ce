"""The hash of `draws.py` and an exponential, free of branches and calls so that loops over them vectorise."""

import math

import numpy as np
from numpy import float32, uint32

from csa_dist.ops.cpu.launch import inlined
from csa_dist.ops.draws import MIX_FIRST, MIX_SECOND, STRIDE

_ROUNDER = float32(1.5 * 2**23)  # adding it leaves the nearest integer in the low bits
_LN2_HIGH = float32(0.693359375)
_LN2_LOW = float32(math.log(2) - 0.693359375)
_TAYLOR = tuple(float32(1 / math.factorial(power)) for power in range(6, -1, -1))


@inlined
def _mix(x: uint32) -> uint32:
    x = uint32(uint32(x ^ (x >> uint32(16))) * uint32(MIX_FIRST))
    x = uint32(uint32(x ^ (x >> uint32(15))) * uint32(MIX_SECOND))
    return uint32(x ^ (x >> uint32(16)))


@inlined
def stream_of(key: int, identity: int) -> uint32:
    return _mix(uint32(_mix(uint32(identity ^ key)) + key + (np.int64(identity) >> 32)))


@inlined
def bits_at(stream: uint32, channel: int) -> uint32:
    return _mix(uint32(stream + uint32(channel) * uint32(STRIDE)))


@inlined
def uniform_at(stream: uint32, channel: int) -> float32:
    return float32(np.int32(bits_at(stream, channel) >> uint32(8))) * float32(2.0**-24)


@inlined
def exp_of_negative(x: float32) -> float32:
    """exp(x) for x <= 0, to two units in the last place."""
    shifted = x * float32(1 / math.log(2)) + _ROUNDER
    twos = shifted - _ROUNDER
    rest = x - twos * _LN2_HIGH - twos * _LN2_LOW
    series = float32(0)
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    power = uint32((float32(shifted).view(uint32) + uint32(127)) << uint32(23)).view(float32)
    return float32(0) if x < float32(-87) else series * power
