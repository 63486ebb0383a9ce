from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F
from torch.func import functional_call
from torch.testing import assert_close

from csa_dist.errors import InputError
from csa_dist.sampling import Sampler
from csa_dist.training.loop import Trainer
from tests.examples import EVERY_MODEL, awkward_graph, tiny_config

GRAPH = awkward_graph()


@pytest.mark.parametrize(("scheme", "layer"), [("dummy", 1), ("dummy", 2), ("history", 3)])
def test_the_effect_is_the_difference_from_a_model_whose_layer_attends_evenly(scheme, layer):
    trainer = Trainer(tiny_config("csa.last=true", f"csa.scheme={scheme}", f"csa.layers={layer}"), GRAPH)
    model, batch, data = trainer.network.model, next(trainer.batches()), trainer.data
    blocks = Sampler(data.topology, True).blocks(batch.seeds, [4, 3, 2], batch.draws, True)
    arguments, parameters = (data.features, blocks, batch.draws), dict(model.named_parameters())
    silenced = {
        name: 0 * value for name, value in parameters.items() if f".{layer - 1}." in name and "vector" in name
    }
    logits, even = model(*arguments)[0], functional_call(deepcopy(model), parameters | silenced, arguments)[0]
    labels = data.training_labels[batch.seeds].long()
    wanted = F.cross_entropy(logits, labels) + 0.4 * F.cross_entropy(logits - even, labels)
    gradient, figures = trainer.step.gradient(batch)
    assert_close(figures[0], wanted)
    assert_close(gradient, torch.cat([g.flatten() for g in torch.autograd.grad(wanted, parameters.values())]))


@pytest.mark.parametrize("scheme", ["I", "II"])
@pytest.mark.parametrize("name", EVERY_MODEL)
def test_every_model_learns_the_effect(name, scheme):
    config = tiny_config(*EVERY_MODEL[name], "csa.last=true", f"csa.scheme={scheme}", "eval.enabled=false")
    trainer = Trainer(config, GRAPH)
    batch = next(trainer.batches())
    gradient, before = trainer.step.gradient(batch)
    trainer.step.optimizer.step(gradient)
    assert trainer.step.gradient(batch)[1][0] < before[0] > before[1]


@pytest.mark.parametrize(("scheme", "cause"), [("history", "last layer"), ("probe_only", "no probe")])
def test_what_it_cannot_do_is_refused(scheme, cause):
    with pytest.raises(InputError, match=cause):
        tiny_config("csa.last=true", f"csa.scheme={scheme}")
