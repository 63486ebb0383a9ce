"""Does the graph help at all? scikit-learn's models on a node's columns, then with its neighbours' too."""

import warnings
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from csa_dist.config import Config, load_config
from csa_dist.graph import Graph, Part
from csa_dist.graph.feature_table import Matrix, as_matrix, dense, sparse
from csa_dist.search.statistics import spread
from csa_dist.search.verdict import References
from csa_dist.training import plan
from csa_dist.training.derived_graph import with_noise

WIDEST_FOR_TREES = 256
MOST_ROWS, MOST_OUTPUT_CELLS = 200_000, 2_000_000
"""Of each part. Past either, an even sample of its nodes is taken."""


def references(config: Config, graph: Graph, splits: Sequence[int]) -> References | None:
    """None for a task that names no such model."""
    graph, is_linear = with_noise(config, graph), graph.table.shape[1] > WIDEST_FOR_TREES
    by_split = [
        _test_scores(load_config(config, {"data.split": split}), graph, is_linear) for split in splits
    ]
    if any(score is None for scores in by_split for score in scores):
        return None
    higher_is_better = plan.task_for(config, graph).metrics[plan.metric_for(config, graph)].higher_is_better
    own, with_means = (
        spread([score or 0 for score in scores], higher_is_better) for scores in zip(*by_split, strict=True)
    )
    tested = fmean(graph.info.split_sizes[split][2] for split in splits)
    return References(is_linear=is_linear, own=own, with_means=with_means, test_nodes=round(tested))


def _test_scores(config: Config, graph: Graph, is_linear: bool) -> list[float | None]:
    task, metric = plan.task_for(config, graph), plan.metric_for(config, graph)
    most, parts = min(MOST_ROWS, MOST_OUTPUT_CELLS // task.width), (Part.TRAIN, Part.VALID, Part.TEST)
    nodes = [(each := graph.nodes_in(part, config.data.split))[:: -(-len(each) // most)] for part in parts]
    targets, scores = [graph.labels[each] for each in nodes], []
    for with_means in (False, True):
        training, *others = (
            _columns(graph.seen_by(part), each, with_means, is_linear)
            for part, each in zip(parts, nodes, strict=True)
        )
        with warnings.catch_warnings(action="ignore"):  # about options that the user does not hold
            estimate = task.reference(training, targets[0], is_linear)
        if estimate is None:
            return [None, None]
        validation, test = map(estimate, others)
        scores.append(task.deciding_on(validation, targets[1], metric).score(metric, test, targets[2]))
    return scores


def _columns(graph: Graph, nodes: np.ndarray, with_means: bool, is_linear: bool) -> Matrix:
    from scipy.sparse import hstack, issparse
    from sklearn.preprocessing import normalize

    features = as_matrix(graph.table)
    features = features if issparse(features) else dense(features)
    parts, degrees = [features[nodes]], np.diff(graph.offsets)[nodes]
    if with_means:
        starts = np.concatenate([[0], degrees.cumsum()])
        edges = np.arange(starts[-1]) + np.repeat(graph.offsets[nodes] - starts[:-1], degrees)
        shares = np.repeat(1 / degrees.clip(min=1).astype(np.float32), degrees)
        parts.append(
            sparse((shares, graph.neighbours[edges], starts), (len(nodes), graph.num_nodes)) @ features
        )
    if not is_linear:
        return np.hstack([*map(dense, parts), *[degrees[:, None]] * with_means])
    parts = [normalize(part) for part in parts]
    return hstack(parts, format="csr") if issparse(features) else np.hstack(parts)
