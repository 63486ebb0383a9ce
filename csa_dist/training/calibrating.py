"""After training: grow the trees, blend, and choose how to decide. Test nodes take no part."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from csa_dist.calibration import Blend
from csa_dist.calibration.blend import LEAST_SCALE
from csa_dist.calibration.trees import MOST_ROWS, Examples, grow_trees
from csa_dist.devices.graph_data import GraphData
from csa_dist.graph import Part
from csa_dist.inference.fitted import Fitted


def trees_for(fitted: Fitted, data: GraphData) -> Blend:
    """A blend that holds trees, with no weights yet."""

    def examples(part: Part) -> Examples:
        nodes = data.nodes_in(part)
        nodes = nodes[:: -(-len(nodes) // MOST_ROWS)]
        return Examples(data.seen_by(part).summaries_of(nodes), data.graph.labels[nodes])

    training = examples(Part.TRAIN)
    assert fitted.summariser is not None
    trees = grow_trees(fitted.task, training, examples(Part.VALID), len(fitted.summariser.columns))
    return Blend(trees=trees, tree_start=fitted.task.usual_outputs(training.targets).tolist())


def calibrated(fitted: Fitted, trees: Blend | None, outputs: Tensor, data: GraphData, metric: str) -> Fitted:
    """`outputs` are the validation nodes'. Trees are kept only if they do not lower the validation score."""
    task, nodes = fitted.task, data.nodes_in(Part.VALID)
    targets, sign = data.graph.labels[nodes], 1 if task.metrics[metric].higher_is_better else -1
    blends = [Blend().fitted(task, outputs, None, targets) if task.is_calibrated else Blend()]
    if trees and trees.trees:
        blends.insert(0, trees.fitted(task, outputs, data.summaries_of(nodes), targets))
        if blends[0].scale <= LEAST_SCALE:  # even that much of a network that blew up drowns the trees
            blends.append(trees.model_copy(update={"scale": 0.0, "tree_weight": 1.0}))
    estimates = [replace(fitted, blend=blend).for_scores(outputs, data, nodes, metric) for blend in blends]
    best = int(np.argmax([sign * (task.score(metric, each, targets) or 0) for each in estimates]))
    return replace(fitted, task=task.deciding_on(estimates[best], targets, metric), blend=blends[best])
