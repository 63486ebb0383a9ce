import numpy as np
import pytest
import torch

from csa_dist.calibration import Blend
from csa_dist.calibration.trees import Examples, grow_trees
from csa_dist.tasks import Binary, Multiclass

RANDOM = np.random.default_rng(0)
TASK = Binary(names=["no", "yes"])


def test_an_overconfident_and_shifted_network_is_put_right():
    logits = RANDOM.normal(-1, 2, 20_000)
    targets = (RANDOM.random(20_000) < 1 / (1 + np.exp(-logits))).astype(np.int64)
    outputs = torch.tensor(np.stack([0 * logits, 4 * logits + 3], 1), dtype=torch.float32)
    estimates = TASK.estimates(Blend().fitted(TASK, outputs, None, targets)(outputs, None))
    assert estimates[:, 1] == pytest.approx(1 / (1 + np.exp(-logits)), abs=0.02)


def test_trees_take_over_from_a_network_that_knows_nothing():
    task, summaries = Multiclass(names=list("abc")), RANDOM.random((3000, 4), np.float32)
    targets = (summaries[:, 0] > 0.7).astype(np.int64) + (summaries[:, 1] > 0.4)
    training, validation, test = (Examples(summaries[at::3], targets[at::3]) for at in range(3))
    noise = torch.tensor(RANDOM.normal(size=(1000, 3)), dtype=torch.float32)
    trees = Blend(
        trees=grow_trees(task, training, validation, 2), tree_start=task.usual_outputs(targets).tolist()
    )
    stored = Blend.model_validate_json(trees.fitted(task, noise, *validation).model_dump_json())
    assert np.mean(stored(noise, test.summaries).argmax(1).numpy() == test.targets) > 0.98


def test_constant_summaries_grow_no_trees():
    examples = Examples(np.zeros((100, 3), np.float32), np.arange(100) % 2)
    assert grow_trees(TASK, examples, examples, 1) is None
