"""The usual search: `small-gat` written with PyG, in a Tune function, with Tune's default settings."""

import json
import sys
import time

from ray import tune

from benchmarks.peers.pyg_full_batch import arrays_of, epochs
from csa_dist.config import load_config
from csa_dist.graph import open_graph
from csa_dist.service.runtime import connect


def train(config: dict, arrays: tuple) -> None:
    best = 0.0
    for accuracy in epochs(config, arrays):
        best = max(best, accuracy)
        tune.report({"valid": best})


def main(location: str, grid: str, epoch_count: str, storage: str) -> None:
    space = load_config("small-gat", {"train.epochs": epoch_count}).model_dump()
    for key, values in json.loads(grid).items():
        section, name = key.split(".")
        space[section][name] = tune.grid_search(values)
    with connect(None):  # a plain ray.init would contact the network
        results = tune.Tuner(
            tune.with_parameters(train, arrays=arrays_of(open_graph(location))),
            param_space=space,
            run_config=tune.RunConfig(storage_path=storage),
        ).fit()
        ended = time.time()
    assert not results.errors, results.errors
    print(json.dumps([ended, results.get_best_result("valid", "max").metrics["valid"]]))


if __name__ == "__main__":
    main(*sys.argv[1:])
