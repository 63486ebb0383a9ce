"""Which rows of a batch are supervised, and with what labels, however the user's loop holds them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from csa_dist.errors import InputError
from csa_dist.tasks.classification import UNLABELLED_MARKS


def as_tensor(name: str, given: Any, device: torch.device, keep_shape: bool = False) -> Tensor:
    """A tensor, NumPy array or list as a tensor. A single column usually counts as a vector."""
    try:
        values = given if isinstance(given, Tensor) else torch.from_numpy(np.array(given))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a tensor, a NumPy array or a list of numbers.") from error
    return (values.squeeze(1) if values.dim() == 2 and not keep_shape else values).to(device)


def places(name: str, given: Any, device: torch.device) -> Tensor | None:
    """Ids in the whole graph, or a boolean mask over it, as int64 ids."""
    if given is None:
        return None
    ids = as_tensor(name, given, device)
    return ids.nonzero().squeeze(1) if ids.dtype == torch.bool else _whole(name, ids)


def seed_rows(seeds: Tensor, rows: int) -> Tensor:
    """The indices that a mask, indices or a count of first rows stand for, among `rows` labels."""
    if seeds.dim() == 2 and len(seeds) == 1:  # as np.where gives them
        seeds = seeds[0]
    if seeds.dim() > 1:
        raise InputError(
            f"seeds has shape {list(seeds.shape)}. Of several splits' masks, take one: mask[:, 0]."
        )
    numbers = _whole("seeds", seeds)
    if seeds.dim() == 0:
        if seeds.dtype == torch.bool or not 0 <= numbers <= rows:
            raise InputError(f"seeds is {seeds.item()}, which is no count of the {rows:,} rows of labels.")
        return torch.arange(int(numbers), device=seeds.device)
    if seeds.dtype == torch.bool or _spells_a_mask(numbers, rows):
        if len(seeds) != rows:
            raise InputError(
                f"The mask has {len(seeds):,} rows and labels has {rows:,}. "
                "Both need a row for every node of the batch: y, and not y[mask]."
            )
        return numbers.nonzero().squeeze(1)
    if ((numbers < 0) | (numbers >= rows)).any():
        raise InputError(
            f"seeds runs from {int(numbers.min()):,} to {int(numbers.max()):,}, but labels has {rows:,} "
            "rows. It needs a row for every node of the batch: y, and not y[seeds]."
        )
    return numbers


def known_labels(labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Which rows have a label, and their labels, with -1 in a multi-label row's unknown places."""
    if labels.shape[1:] not in ((), (classes,)):
        raise InputError(f"labels must be class numbers, or rows of {classes} zeros and ones.")
    labels = labels.float()
    missing = labels.isnan() | torch.isin(labels, labels.new_tensor(UNLABELLED_MARKS))
    fits = (labels >= 0) & (labels <= 1 if labels.dim() == 2 else (labels < classes) & (labels % 1 == 0))
    if not (fits | missing).all():
        raise InputError(
            f"A seed has the label {float(labels[~fits & ~missing][0]):g}. Labels are class numbers from "
            f"0 to {classes - 1}, or rows of 0 and 1; -1, -100 and NaN mean none."
        )
    known = ~missing.all(1) if labels.dim() == 2 else ~missing
    return known, labels.masked_fill(missing, -1)[known]


def _whole(name: str, values: Tensor) -> Tensor:
    if values.is_floating_point() and (values % 1 != 0).any():
        raise InputError(f"{name} must hold whole numbers, and not weights.")
    return values.long()


def _spells_a_mask(numbers: Tensor, rows: int) -> bool:
    """Three or more zeros and ones are a mask. Refuses what reads as well one way as another."""
    zeros_and_ones = bool(((numbers == 0) | (numbers == 1)).all())
    if zeros_and_ones and len(numbers) > 2:
        return True
    if len(numbers) == rows > 0 and (zeros_and_ones or 2 * len(numbers.unique()) < rows):
        raise InputError(
            "seeds has a number for every row, which may be a mask, codes for the parts of a split, or "
            "indices. Give a mask of booleans, such as seeds == 1."
        )
    return False
