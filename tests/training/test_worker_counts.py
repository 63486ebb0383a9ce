"""One, two and three real processes must compute the same thing."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.distributed as dist
import torch.multiprocessing
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

from csa_dist.devices.group import Group
from csa_dist.inference import outputs
from csa_dist.inference.exact import Inference
from csa_dist.run.worker import train_in_folder
from csa_dist.training.loop import Trainer
from tests.examples import CPU, EVERY_MODEL, awkward_graph, tiny_config, with_edge_columns

GRAPH = with_edge_columns(awkward_graph())
# Weight decay keeps Adam from magnifying a gradient that is only rounding, such as that of a softmax's shift.
CASES = {
    name: (*overrides, "csa.layers=1,2", "train.weight_decay=0.01") for name, overrides in EVERY_MODEL.items()
} | {
    "random scheme": ("csa.scheme=I", "model.input_dropout=0.2", "model.attention_dropout=0.2"),
    "labor": ("sampling.method=labor",),
    "full batch": ("sampling.fanout=all", "train.batch_size=null", "csa.layers=2,3"),
    "batch norm in a full batch": ("model.name=deepgat", "sampling.fanout=all", "train.batch_size=null"),
    "workers without seeds": ("train.batch_size=2", "train.max_steps=6", "eval.exact_up_to_edges=0"),
}


def trace(overrides, group):
    """Every step's gradient and figures, the history, and the exact logits at the end."""
    graph, found = GRAPH, {}
    trainer = Trainer(tiny_config(*overrides), graph, group)

    def recording(gradient):
        found[f"gradient {trainer.state.step}"] = gradient.clone()
        # Plain descent: Adam would hide a wrong scale, and blow up a gradient that is only rounding.
        trainer.step.optimizer.weights -= 0.05 * gradient

    trainer.step.optimizer.step = recording
    for _ in trainer.run():
        found[f"loss {trainer.state.step}"] = torch.tensor(trainer.state.final_loss)
    for shard in trainer.step.history.shards:
        found |= {
            f"history {shard} {name}": view.clone()
            for name, view in trainer.step.history.shard(shard).items()
        }
    found["logits"] = Inference(
        trainer.network.model, trainer.data, np.arange(graph.num_nodes), group
    ).outputs()
    found["validation"] = torch.tensor(trainer.evaluator.validate().score)
    return found


def member(rank, workers, folder):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/meet-{workers}", rank=rank, world_size=workers)
    group = Group.joined(CPU)
    assert (group.workers_here, group.first_here) == (workers, 0)
    outputs.ALWAYS_IN_MEMORY = 0  # so that they share their tables: two in a file, and three in memory
    if workers == 2:
        outputs.usable_memory = lambda: 0
    else:  # as if the third were on another machine
        group = replace(group, workers_here=1 if rank == 2 else 2, first_here=rank // 2 * 2)
    for case, overrides in CASES.items():
        save_file(trace(overrides, group), folder / f"{case}-{workers}-{rank}")
    for name in EVERY_MODEL:  # two workers stop within an epoch, and three go on from there
        steps = ["train.max_steps=3" if name == "unimp" else "train.max_steps=4"] if workers == 2 else []
        train_in_folder(tiny_config(*CASES[name], *steps), str(folder / f"resumed-{name}"), GRAPH, group)
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        for workers in (2, 3):
            torch.multiprocessing.spawn(member, (workers, folder), workers)
    return folder


@pytest.mark.parametrize("workers", [2, 3])
@pytest.mark.parametrize("case", CASES)
def test_gradients_history_and_loss_do_not_depend_on_the_worker_count(case, workers, folder):
    wanted = trace(CASES[case], Group())
    by_rank = [load_file(folder / f"{case}-{workers}-{rank}") for rank in range(workers)]
    assert set().union(*by_rank) == set(wanted)
    for found in by_rank:
        for name, tensor in found.items():
            rounding = 1e-3 if tensor.dtype == torch.float16 else 1e-4  # fp16 keeps three digits
            assert_close(
                tensor,
                wanted[name],
                rtol=rounding,
                atol=rounding / 10,
                msg=lambda text, name=name: f"{name}: {text}",
            )


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_a_run_resumed_on_more_workers_ends_as_an_unbroken_one(name, folder):
    train_in_folder(tiny_config(*CASES[name]), str(folder / f"unbroken-{name}"), GRAPH, Group())
    unbroken, resumed = (
        sorted((folder / f"{run}-{name}/checkpoints").iterdir())[-1] for run in ("unbroken", "resumed")
    )
    assert unbroken.name == resumed.name
    for file in unbroken.glob("*.safetensors"):
        assert_close(load_file(resumed / file.name), load_file(file), rtol=1e-3, atol=1e-4)
