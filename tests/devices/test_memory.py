from itertools import islice

import numpy as np
import pytest

from csa_dist.config import load_config
from csa_dist.devices import memory
from csa_dist.devices.memory import GIB, Needs, block_sizes
from csa_dist.errors import InputError, RunError
from csa_dist.graph import synthetic_graph
from csa_dist.training.loop import Trainer
from csa_dist.training.network import Network
from tests.examples import first_seeds

GRAPH = synthetic_graph(20_000, features=8, classes=500, mean_degree=12)
FULL = ["sampling.fanout=all", "train.batch_size=null"]


@pytest.mark.parametrize("keys", [FULL, ["sampling.fanout=all"], ["sampling.fanout=3"], []])
def test_the_planned_blocks_are_about_as_large_as_real_ones(keys):
    """The plan knows degrees alone. Communities make neighbourhoods overlap, and so real blocks smaller."""
    config = load_config("products-gat", ["model.width=2", "train.batch_size=32", "csa.scheme=none", *keys])
    trainer = Trainer(config, GRAPH)
    blocks = trainer.step.loader.sample(first_seeds(trainer))
    for planned, block in zip(block_sizes(config, GRAPH, 1, padded=False), blocks, strict=True):
        assert 0.8 < planned.num_destinations / block.num_destinations < 2
        assert 0.8 < planned.num_slots / block.num_slots < 2


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ([*FULL, "model.width=512"], "for a step.*sampling.fanout=10"),
        (["train.batch_size=4096", "model.width=512"], "for a step.*Lower train.batch_size"),
        (["train.batch_size=1", "sampling.fanout=1", "model.width=1024"], "for the weights.*model.width"),
    ],
)
def test_what_cannot_fit_is_refused_with_the_key_to_lower(keys, remedy, monkeypatch):
    monkeypatch.setattr(memory, "usable_memory", lambda sharing: GIB // 2)
    with pytest.raises(InputError, match=remedy):
        Trainer(load_config("products-gat", keys), GRAPH)


def test_only_a_ranking_needs_every_class_of_every_node():
    def scores(metric):
        config = load_config("products-gat", {"eval.metric": metric})
        return Needs.of(config, GRAPH, Network(config, GRAPH).model, 1).scores

    assert scores("roc_auc") == 250 * scores("macro_f1") == 250 * scores("auto")


def test_a_step_that_runs_out_all_the_same_is_explained(monkeypatch):
    trainer = Trainer(load_config("products-gat", ["model.width=2"]), GRAPH)
    monkeypatch.setattr(trainer.step, "gradient", lambda seeds: np.empty(1 << 60, np.uint8))
    with pytest.raises(RunError, match=r"ran out of memory\. Lower train\.batch_size"):
        list(islice(trainer.run(), 1))
