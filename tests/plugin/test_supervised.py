import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch_geometric.nn import GATConv

from csa_dist import InputError
from csa_dist.plugin import CSA

RANDOM = torch.Generator().manual_seed(0)
X, EDGES = torch.randn(30, 5, generator=RANDOM), torch.randint(30, (2, 120), generator=RANDOM)
Y, MASK = torch.arange(30) % 3, torch.arange(30) % 4 == 3
INDICES = MASK.nonzero().squeeze(1)


def loss_and_logits(labels, seeds):
    torch.manual_seed(0)
    conv = GATConv(5, 4)
    csa = CSA(conv, 3, "probe_only", weight=1)
    logits = csa.supervision.probes["0"](conv(X, EDGES))
    return csa.loss(labels, seeds), logits


@pytest.mark.parametrize(
    "seeds",
    [
        *(MASK.to(kind) for kind in (torch.int64, torch.int32, torch.uint8, torch.float32, torch.bfloat16)),
        *(MASK.numpy().astype(kind) for kind in (bool, int, float)),
        *(INDICES.numpy().astype(kind) for kind in (np.uint8, np.uint32, int, float)),
        *(MASK.tolist(), MASK.long().tolist(), INDICES.tolist(), range(3, 30, 4)),
        *(MASK[:, None], MASK.nonzero(), np.where(MASK)),
    ],
)
def test_every_spelling_of_the_seeds_supervises_the_same_rows(seeds):
    loss, logits = loss_and_logits(Y, seeds)
    assert_close(loss, F.cross_entropy(logits[MASK], Y[MASK]))


@pytest.mark.parametrize("seeds", [[0, 1], 2, np.int64(2), torch.tensor(2)])
def test_the_first_two_rows_are_no_mask(seeds):
    loss, logits = loss_and_logits(Y.numpy(), seeds)
    assert_close(loss, F.cross_entropy(logits[:2], Y[:2]))


@pytest.mark.parametrize("mark", [-100, -1, float("nan")])
def test_unlabelled_seeds_count_for_nothing(mark):
    loss, logits = loss_and_logits(torch.where(MASK, Y, mark), 30)
    assert_close(loss, F.cross_entropy(logits[MASK], Y[MASK]))
    several = (X[:, :3] > 0).float()
    loss, logits = loss_and_logits(torch.where(MASK[:, None], several, mark), 30)
    assert_close(loss, F.binary_cross_entropy_with_logits(logits[MASK], several[MASK]))
    loss, _ = loss_and_logits(torch.full((30,), mark), MASK)
    loss.backward()
    assert loss == 0


@pytest.mark.parametrize(
    ("labels", "seeds", "message"),
    [
        (Y, Y, "codes for the parts of a split"),
        (Y[:2], [0, 1], "mask of booleans"),
        (Y, MASK * 0.5, "not weights"),
        (Y, MASK[:20].long(), "mask has 20 rows"),
        (Y, [-1, 4], "runs from -1"),
        (Y[INDICES], INDICES, r"not y\[seeds\]"),
        (Y[:20], [2, 5], "does not fit 20 labels"),
        (Y, 31, "no count"),
        (Y, {1, 2}, "a list of numbers"),
        (Y + 1, MASK, "the label 3"),
        (X, MASK, "rows of 3 zeros and ones"),
    ],
)
def test_what_has_no_one_reading_is_refused(labels, seeds, message):
    with pytest.raises(InputError, match=message):
        loss_and_logits(labels, seeds)


def test_history_takes_numpy_ids_and_a_mask_of_the_kept_edges():
    conv, kept = GATConv(5, 4), torch.arange(120) % 2 == 0
    tables = []
    for edge_ids, node_ids in ((kept.nonzero()[:, 0], torch.arange(30)), (kept.numpy(), np.arange(30))):
        csa = CSA(conv, 3)
        conv(X, EDGES[:, kept])
        csa.loss(Y, MASK, edge_ids, node_ids)
        tables.append(csa.memories["0"].tables)
    assert_close(*tables, equal_nan=True)


def test_a_criterion_gets_one_outputs_labels_as_a_column():
    conv, amounts = GATConv(5, 4), X[:, :1]
    csa = CSA(conv, 1, "probe_only", weight=1, criterion=F.mse_loss)
    outputs = csa.supervision.probes["0"](conv(X, EDGES))
    assert_close(csa.loss(amounts, MASK), (outputs - amounts)[MASK].square().mean())
