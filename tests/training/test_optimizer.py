import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from csa_dist.config import load_config
from csa_dist.training.loop import Trainer
from csa_dist.training.optimizer import FlatAdam
from tests.examples import awkward_graph, tiny_config


def rate_at(step):
    rise, fall = min((step + 1) / 3, 1), min(max((step - 3) / 5, 0), 1)
    return rise * (0.01 + 0.99 * (1 + math.cos(math.pi * fall)) / 2)


@pytest.mark.parametrize("kind", [torch.optim.Adam, torch.optim.AdamW])
def test_steps_are_torchs_own_with_clipping_warm_up_and_decay(kind):
    keys = {"learning_rate": 0.1, "weight_decay": 0.2, "warmup_steps": 3, "decay_steps": 5, "clip_norm": 3}
    ours, theirs = nn.Parameter(torch.ones(9)), nn.Parameter(torch.ones(9))
    flat = FlatAdam([ours], load_config({"train": keys | {"optimizer": kind.__name__}}).train)
    stock = kind([theirs], lr=0.1, weight_decay=0.2)
    schedule = torch.optim.lr_scheduler.LambdaLR(stock, rate_at)
    for gradient in torch.randn(12, 9, generator=torch.Generator().manual_seed(0)):
        flat.step(gradient)
        theirs.grad = gradient.clone()
        nn.utils.clip_grad_norm_(theirs, 3)
        stock.step()
        schedule.step()
        assert_close(ours, theirs)


def test_the_average_is_what_is_kept_and_it_changes_no_step():
    plain, averaged = (
        Trainer(tiny_config(f"train.averaging={keep}", "eval.enabled=false"), awkward_graph())
        for keep in (0, 0.5)
    )
    wanted = plain.step.optimizer.weights.clone()
    for step, _ in enumerate(plain.run(), 1):
        wanted.lerp_(plain.step.optimizer.weights, max(0.5, 4 / (step + 3)))
    list(averaged.run())
    assert torch.equal(averaged.step.optimizer.weights, plain.step.optimizer.weights)
    averaged.keep_best()
    assert_close(averaged.step.optimizer.weights, wanted)
