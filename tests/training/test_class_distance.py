from itertools import combinations

import pytest
import torch
import torch.nn.functional as F

from csa_dist.training.class_distance import class_sums, mean_average_distance
from csa_dist.training.loop import Trainer
from tests.examples import awkward_graph, tiny_config


def test_it_is_the_mean_cosine_distance_over_pairs_of_classes():
    rows = torch.randn(40, 6, generator=torch.Generator().manual_seed(0)) + 0.5
    labels = torch.tensor([0] * 5 + [1] * 15 + [3] * 20)
    distances = 1 - F.cosine_similarity(rows[:, None], rows[None], dim=2)
    wanted = [distances[labels == a][:, labels == b].mean() for a, b in combinations((0, 1, 3), 2)]
    sums = class_sums(rows[:9], labels[:9], 4) + class_sums(rows[9:], labels[9:], 4)
    assert mean_average_distance(sums) == pytest.approx(float(sum(wanted)) / 3, abs=1e-6)
    assert mean_average_distance(class_sums(rows[:5], labels[:5], 4)) is None


def test_a_run_records_it_and_training_moves_the_classes_apart():
    records = [record for record in Trainer(tiny_config("train.epochs=10"), awkward_graph()).run() if record]
    first, *_, last = (record["class_distance"] for record in records if "class_distance" in record)
    assert 0 < first < last < 2
