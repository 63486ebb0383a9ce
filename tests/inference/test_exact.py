import numpy as np
import pytest
import torch
from torch.testing import assert_close

from csa_dist.devices.group import Group
from csa_dist.graph import synthetic_graph
from csa_dist.inference import exact, outputs
from csa_dist.inference.exact import Inference
from csa_dist.training.network import Network
from tests.examples import EVERY_MODEL, awkward_graph, data_of, edge_index, tiny_config
from tests.models.oracles import ORACLES

GRAPHS = {
    "narrow": awkward_graph(),
    "wide": awkward_graph(features=300, directed=True),
    "far-flung": synthetic_graph(900, mean_degree=2.5),
}


@pytest.mark.parametrize("room", ["ample", "small chunks, tables on disk"])
@pytest.mark.parametrize("kind", GRAPHS)
@pytest.mark.parametrize("name", ORACLES)
def test_layerwise_logits_match_the_oracle(name, kind, room, monkeypatch):
    if room != "ample":
        monkeypatch.setitem(exact.CHUNK_BYTES, "cpu", 5000)
        monkeypatch.setattr(exact, "KEPT_SLOTS", 0)
        monkeypatch.setattr(outputs, "ALWAYS_IN_MEMORY", 0)
        monkeypatch.setattr(outputs, "usable_memory", lambda: 0)
    graph = GRAPHS[kind]
    model = Network(tiny_config(*EVERY_MODEL[name]), graph).model
    data = data_of(graph, model)
    wanted = ORACLES[name](model, data.features, edge_index(graph), data.training_targets).detach()
    for targets in (np.arange(graph.num_nodes), np.array([5, 77, 156]), np.array([156])):
        plan = Inference(model, data, targets, Group())
        for _ in range(2):
            assert_close(plan.outputs(), wanted[targets], rtol=1e-4, atol=1e-5)


def test_a_few_targets_read_only_their_neighbourhoods():
    graph = GRAPHS["far-flung"]
    model = Network(tiny_config(), graph).model
    data = data_of(graph, model)
    wanted = Inference(model, data, np.array([5]), Group()).outputs()
    near, (sources, destinations) = torch.tensor([5]), edge_index(graph)
    for _ in model.layers:
        near = torch.cat([near, sources[torch.isin(destinations, near)]]).unique()
    assert len(near) < graph.num_nodes / 2
    data.features = torch.full_like(data.features, torch.nan).index_put((near,), data.features[near])
    assert torch.equal(Inference(model, data, np.array([5]), Group()).outputs(), wanted)
