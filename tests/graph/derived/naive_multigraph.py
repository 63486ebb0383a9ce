"""WRGAT's relations from their definition, one pair of nodes at a time."""

from collections import Counter
from itertools import product

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path
from scipy.special import softmax

from csa_dist.graph.derived.multigraph import candidates


def warping_distance(ours, theirs):
    """Between two lists of (degree, count)."""
    table = np.full((len(ours) + 1, len(theirs) + 1), np.inf).tolist()
    table[0][0] = 0
    for (i, (a, m)), (j, (b, n)) in product(enumerate(ours), enumerate(theirs)):
        cost = ((max(a, b) + 0.5) / (min(a, b) + 0.5) - 1) * max(m, n)
        table[i + 1][j + 1] = cost + min(table[i][j], table[i][j + 1], table[i + 1][j])
    return table[-1][-1] if ours and theirs else np.inf


def naive_relations(edges, nodes, relations):
    """Whether there is an edge, and its weight, each as [relation, target, source]."""
    present = np.zeros((relations + 1, nodes, nodes), bool)
    present[0, edges[1], edges[0]] = True
    weights, undirected = present.astype(float), csr_array(present[0] | present[0].T)
    hops, degrees = shortest_path(undirected, unweighted=True), np.diff(undirected.indptr)
    pairs = candidates(undirected.indptr, undirected.indices)
    distance = np.zeros(pairs.shape[1])
    for k in range(relations):
        rings = [sorted(Counter(degrees[row == k].tolist()).items()) for row in hops]
        distance += [warping_distance(rings[a], rings[b]) for a, b in pairs.T]
        apart = np.full((nodes, nodes), np.inf)
        apart[pairs[0], pairs[1]] = apart[pairs[1], pairs[0]] = distance
        present[k + 1] = np.isfinite(apart)
        senders = present[k + 1].any(0)
        weights[k + 1][:, senders] = softmax(-apart[:, senders], axis=0)
    return present, weights
