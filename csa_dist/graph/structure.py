"""Features for a graph that comes with none."""

import numpy as np

DEGREE_BANDS = 12
STRUCTURAL_FEATURES = 6 + DEGREE_BANDS


def structural_features(offsets: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Describe each node by its degree and its neighbours' degrees, on a logarithmic scale.

    Nothing depends on node order or on statistics of the whole graph, so the columns mean the same in a
    newer graph.
    """
    in_degree = np.diff(offsets)
    log_in = np.log1p(in_degree).astype(np.float32)
    log_out = np.log1p(np.bincount(neighbours, minlength=len(in_degree))).astype(np.float32)
    connected = in_degree > 0

    def over_neighbours(reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
        result = np.zeros(len(in_degree), np.float32)
        result[connected] = reduction.reduceat(values, offsets[:-1][connected])
        return result

    theirs = log_in[neighbours]
    count = np.maximum(in_degree, 1).astype(np.float32)
    mean = over_neighbours(np.add, theirs) / count
    variance = over_neighbours(np.add, theirs * theirs) / count - mean * mean
    profile = [
        log_in,
        log_out,
        mean,
        over_neighbours(np.minimum, theirs),
        over_neighbours(np.maximum, theirs),
        np.sqrt(np.maximum(variance, 0)),
    ]
    band = np.minimum(np.frexp(in_degree)[1], DEGREE_BANDS - 1)
    return np.hstack([np.stack(profile, 1) / 4, np.eye(DEGREE_BANDS, dtype=np.float32)[band]])
