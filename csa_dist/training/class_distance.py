"""Mean average distance (the paper's section 5.7): the mean cosine distance between nodes of unlike class.

The mean of u . v over two classes is the product of their mean unit vectors, so no pair is ever formed.
"""

import torch
import torch.nn.functional as F
from torch import Tensor


def class_sums(rows: Tensor, labels: Tensor, classes: int) -> Tensor:
    """[classes, width + 1]: each class's sum of unit vectors, then its size. Sums of batches can be added."""
    units = F.pad(F.normalize(rows.float(), dim=1), (0, 1), value=1)
    return units.new_zeros(classes, units.shape[1]).index_add_(0, labels.long(), units)


def mean_average_distance(sums: Tensor) -> float | None:
    """From 0 to 2, with every pair of classes counting the same. None with fewer than two classes."""
    present = sums[sums[:, -1] > 0]
    means, count = present[:, :-1] / present[:, -1:], len(present)
    products = torch.square(means.sum(0)).sum() - torch.square(means).sum()
    return 1 - float(products) / (count * (count - 1)) if count > 1 else None
