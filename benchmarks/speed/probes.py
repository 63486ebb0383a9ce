"""Measurements that no command of csa-dist makes, each for a process of its own.

python -m benchmarks.speed.probes NAME PREPARED_GRAPH CONFIG_JSON
"""

import json
import sys
from functools import partial
from itertools import islice
from statistics import fmean, median

import numpy as np

from benchmarks.peers.pyg_blocks import OnOurBlocks
from benchmarks.peers.pyg_full_batch import arrays_of, epochs
from benchmarks.timing import seconds, typical
from csa_dist.config import Config, load_config
from csa_dist.graph import open_graph
from csa_dist.inference.exact import Inference
from csa_dist.training.loop import Trainer

PYG_STEPS, PYG_EPOCHS = 3, 20
PYG_CHUNK_EDGES, PYG_CHUNKS = 500_000, 3


def inference(trainer: Trainer) -> float:
    model, nodes = trainer.network.model, np.arange(trainer.data.graph.num_nodes)
    return seconds(lambda: Inference(model, trainer.data, nodes, trainer.group).outputs())


def sampled_edges(trainer: Trainer) -> float:
    step, batches = trainer.step, islice(trainer.feed.epoch_from(trainer.state.step), 10)
    drawn = (
        step.loader.sampler.blocks(batch.padded, step.loader.fanouts, batch.draws, in_place=True)
        for batch in batches
    )
    return fmean(sum(block.num_slots for block in blocks) for blocks in drawn)


def csa_cost(trainer: Trainer) -> float:
    """Steps with and without it take turns, since separate runs differ by more than this."""
    plain = Trainer(load_config(trainer.config, {"csa.scheme": "none"}), trainer.data.graph)
    batches = list(islice(trainer.feed.epoch_from(trainer.state.step), 40))
    ratios = [
        seconds(partial(trainer.step, batch)) / seconds(partial(plain.step, other))
        for batch, other in zip(batches, batches[20:] + batches[:20], strict=True)
    ]
    return median(ratios) - 1


def pyg_step(trainer: Trainer) -> float:
    return typical(OnOurBlocks(trainer, PYG_STEPS + 2).step, PYG_STEPS, warm_ups=2)


def pyg_inference(trainer: Trainer) -> float:
    return OnOurBlocks(trainer, steps=0).inference_seconds(PYG_CHUNK_EDGES, PYG_CHUNKS)


def pyg_epoch(trainer: Trainer) -> float:
    training = epochs(trainer.config.model_dump(), arrays_of(trainer.data.graph))
    return typical(training.__next__, PYG_EPOCHS, warm_ups=3)


if __name__ == "__main__":
    name, graph, config = sys.argv[1:]
    print(json.dumps(globals()[name](Trainer(Config.model_validate_json(config), open_graph(graph)))))
