import numpy as np
import torch
from scipy import stats

from csa_dist import ops
from csa_dist.ops import Draws, Purpose
from csa_dist.ops.draws import step_keys


def draws(seed=0, step=0, purpose=Purpose.DROPOUT, layer=0):
    return ops.uniform(Draws.at(seed, step, 2).key(purpose, layer), torch.arange(2000), 64).numpy()


def test_draws_are_uniform():
    assert stats.kstest(draws().ravel(), "uniform").pvalue > 0.001


def test_draws_that_differ_in_one_part_are_uncorrelated():
    base = draws()
    others = [draws(seed=1), draws(step=1), draws(purpose=Purpose.SAMPLING), draws(layer=1)]
    for other in [*others, np.roll(base, 1, 0), np.roll(base, 1, 1)]:
        assert abs(np.corrcoef(base.ravel(), other.ravel())[0, 1]) < 4 / base.size**0.5


def test_nearby_seeds_do_not_share_steps():
    keys = np.concatenate([step_keys(seed, np.arange(100), 3).ravel() for seed in range(5)])
    assert len(np.unique(keys)) == len(keys)
