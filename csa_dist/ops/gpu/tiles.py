"""How kernels cut up their work.

A program takes a tile of items by columns, where an item is one head of a slot or of a destination. Widths
and strides are compile-time constants: only then can Triton see that rows of 100 allow 16-byte loads.
"""

import os

import torch
import triton
import triton.language as tl
from torch import Tensor

from csa_dist.ops import block

os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")  # fused multiply-adds, which Triton 3.10 turns off

EMPTY = tl.constexpr(block.EMPTY)
TILE = 1024
"""Elements in a tile: eight for each thread of Triton's default four warps."""


def tiling(items: int, width: int, most_columns: int = 128) -> tuple[tuple[int, int], dict[str, int]]:
    """The grid that covers [items, width], and the tile's shape as a kernel's arguments."""
    columns = min(triton.next_power_of_2(width), most_columns)
    rows = TILE // max(columns, 16)
    return (triton.cdiv(items, rows), triton.cdiv(width, columns)), {"ITEMS": rows, "COLUMNS": columns}


def strided(rows: Tensor) -> tuple[Tensor, int, int]:
    """[rows, heads, width] with its row and head strides. A shared dimension has a stride of zero."""
    rows = rows if rows.stride(2) == 1 else rows.contiguous()
    return rows, rows.stride(0) * (len(rows) > 1), rows.stride(1) * (rows.shape[1] > 1)


def row_type(like: Tensor) -> torch.dtype:
    device = like.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32


@triton.jit
def own_items(ITEMS: tl.constexpr) -> tl.tensor:
    """This program's items, as a column."""
    return tl.program_id(0).to(tl.int64) * ITEMS + tl.arange(0, ITEMS)[:, None]


@triton.jit
def own_columns(COLUMNS: tl.constexpr) -> tl.tensor:
    return tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]


@triton.jit
def read(addresses: tl.tensor, mask: tl.tensor) -> tl.tensor:
    return tl.load(addresses, mask, other=0.0).to(tl.float32)
