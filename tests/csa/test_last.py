from copy import deepcopy
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from torch.func import functional_call
from torch.testing import assert_close

from csa_dist import ops
from csa_dist.errors import InputError
from csa_dist.ops import Purpose
from csa_dist.training.loop import Trainer
from tests.examples import EVERY_MODEL, awkward_graph, first_seeds, tiny_config

GRAPH = awkward_graph()


def first_batch(trainer):
    seeds, loader = first_seeds(trainer), trainer.step.loader
    return loader.fetch(seeds, loader.sample(seeds))


def assert_learns(trainer, batch, factual, counterfactual):
    """The step's loss and gradient are those of Eq. 4 with this effect, and with no other sign or size."""
    labels = batch.targets.long()
    wanted = F.cross_entropy(factual, labels) + 0.4 * F.cross_entropy(factual - counterfactual, labels)
    by_parameter = torch.autograd.grad(wanted, trainer.step.optimizer.parameters, materialize_grads=True)
    gradient, figures = trainer.step.gradient(batch.seeds)
    assert (factual - counterfactual).abs().max() > 1e-3
    assert_close(figures[0], wanted)
    assert_close(gradient, torch.cat([each.flatten() for each in by_parameter]))


@pytest.mark.parametrize(("scheme", "layer"), [("dummy", 1), ("dummy", 2), ("history", 3)])
def test_the_effect_is_the_difference_from_a_model_whose_layer_attends_evenly(scheme, layer):
    trainer = Trainer(tiny_config("csa.last=true", f"csa.scheme={scheme}", f"csa.layers={layer}"), GRAPH)
    model, batch = trainer.network.model, first_batch(trainer)
    arguments, parameters = (batch.node_rows, batch.blocks, batch.seeds.draws), dict(model.named_parameters())
    silenced = {
        name: 0 * value for name, value in parameters.items() if f".{layer - 1}." in name and "vector" in name
    }
    even = functional_call(deepcopy(model), parameters | silenced, arguments)
    assert_learns(trainer, batch, model(*arguments).outputs, even.outputs)


def at_random(layer, block, draws):
    low, high = layer.weight_range
    drawn = ops.uniform(draws.key(Purpose.COUNTERFACTUAL, 0), block.edge_ids, layer.heads)
    return block, layer.normalise(block, layer.score_for(high - (high - low) * drawn))


def on_itself(layer, block, draws):
    return block.self_only, torch.ones(block.num_destinations, layer.heads)


@pytest.mark.parametrize(("scheme", "attention"), [("I", at_random), ("II", on_itself)])
@pytest.mark.parametrize("name", EVERY_MODEL)
def test_every_model_learns_the_effect(name, scheme, attention):
    trainer = Trainer(tiny_config(*EVERY_MODEL[name], "csa.last=true", f"csa.scheme={scheme}"), GRAPH)
    model, batch = trainer.network.model, first_batch(trainer)
    arguments = batch.node_rows, batch.blocks, batch.seeds.draws

    def intervene(layer, given):
        inputs, draws, _ = given
        block, weights = attention(layer, inputs.block, draws)
        return replace(inputs, block=block), draws, weights

    factual = model(*arguments).outputs
    with model.layers[0].register_forward_pre_hook(intervene):
        counterfactual = model(*arguments).outputs
    assert_learns(trainer, batch, factual, counterfactual)


@pytest.mark.parametrize(("scheme", "cause"), [("history", "last layer"), ("probe_only", "no probe")])
def test_what_it_cannot_do_is_refused(scheme, cause):
    with pytest.raises(InputError, match=cause):
        Trainer(tiny_config("csa.last=true", f"csa.scheme={scheme}"), GRAPH)
