"""The two files of an export."""

import json
import re
from importlib.resources import files
from typing import Any

import numpy as np
import torch
from safetensors.torch import save

from csa_dist.exporting.deep_weights import deep_description, deep_weights
from csa_dist.exporting.weights import stock_description, stock_weights
from csa_dist.graph import Graph, Part
from csa_dist.inference.fitted import Fitted
from csa_dist.models import AttentionModel
from csa_dist.models.deepgat import DeepGat

EXPORTED = ("deepgat", "gat", "gatv2", "unimp")


def code() -> bytes:
    """One file that stands alone."""
    model, deep = (
        files(__package__).joinpath(name).read_text() for name in ("stock_model.py", "stock_deepgat.py")
    )
    return re.sub(r"from csa_dist\.exporting.*\n", lambda _: deep.partition("\n")[2] + "\n", model).encode()


def weights_file(model: AttentionModel, fitted: Fitted, task: str, graph: Graph | None, split: int) -> bytes:
    """With the training `graph`, a model that takes labels as input gets that graph's own along."""
    description = stock_description(model, fitted.task.names) | _outputs(fitted) | {"task": task}
    weights = stock_weights(model)
    if isinstance(model, DeepGat):
        description["deep"], weights = deep_description(model, fitted), weights | deep_weights(model)
    if graph is not None:
        labels, nodes = np.full_like(graph.labels, fitted.task.missing), graph.nodes_in(Part.TRAIN, split)
        labels[nodes] = graph.labels[nodes]
        description |= {"graph_size": [graph.num_nodes, graph.num_edges], "labels_shape": labels.shape}
        weights["training_labels"] = torch.from_numpy(labels)
    tensors = {
        name: tensor.detach().clone(memory_format=torch.contiguous_format) for name, tensor in weights.items()
    }
    return save(tensors, {"csa_dist": json.dumps(description)})


def _outputs(fitted: Fitted) -> dict[str, Any]:
    """The calibration and the user's units, as one scale and shift."""
    blend, task = fitted.blend, fitted.task.model_dump()
    mean, unit = np.array(task.get("mean") or [0.0]), np.array(task.get("scale") or [1.0])
    shift = np.array(blend.shift) + blend.tree_weight * np.array(blend.tree_start)
    return {
        "scale": (blend.scale * unit).tolist(),
        "shift": (shift * unit + mean).tolist(),
        "mean": mean.tolist(),
        "unit": unit.tolist(),
        "thresholds": [task.get("thresholds", {}).get(place, 0.5) for place in range(fitted.task.width)],
    }
