"""The start of every run on a GPU: choose a placement, and prove it on a small graph before trusting it."""

from dataclasses import replace
from functools import cache

import torch

from csa_dist.config import Config
from csa_dist.devices.group import Group
from csa_dist.devices.placement import Placement, choose_placement, free_bytes
from csa_dist.devices.precision import computing_in
from csa_dist.errors import RunError
from csa_dist.graph import Graph
from csa_dist.models import AttentionModel
from csa_dist.ops.check import check_kernels
from csa_dist.training.gpu.self_check import check_training, small_config, small_graph

ADVICE = "Run `csa-dist doctor` on that machine, or set cluster.device=cpu."


def checked_placement(config: Config, graph: Graph, model: AttentionModel, group: Group) -> Placement:
    """Raises RunError if the GPU does not compute what the CPU does. All workers call this together."""
    return _checked_on_gpu(config, graph, model, group) if group.device.type == "cuda" else Placement()


def _checked_on_gpu(config: Config, graph: Graph, model: AttentionModel, group: Group) -> Placement:

    has_bf16 = torch.cuda.get_device_capability(group.device) >= (8, 0)
    placement = choose_placement(config, graph, model, group, free_bytes(group.device), has_bf16)
    shape = model.shape.features, model.shape.classes
    problem = _problem(small_config(config).model_dump_json(), *shape, group.device, placement)
    group.wait_for_all()  # some may have had their kernels still to compile
    if problem := group.first(problem) or _all_reduce_problem(group):
        raise RunError(f"The GPU failed its check, so nothing was run on it. {problem}\n{ADVICE}")
    name = torch.cuda.get_device_name(group.device)
    return replace(placement, summary=f"{name} passed its check. {placement.summary}")


@cache
def _problem(
    config: str, features: int, classes: int, device: torch.device, placement: Placement
) -> str | None:
    try:
        with computing_in("fp32", device):
            comparisons = list(check_kernels(device, "gpu"))
        graph = small_graph(features, classes)
        comparisons += check_training(Config.model_validate_json(config), graph, device, placement, "gpu")
    except Exception as error:  # a missing Triton or C compiler, a capture that CUDA refuses, and so on
        return f"{type(error).__name__}: {error}"
    return next((f"{comparison}." for comparison in comparisons if not comparison.passed), None)


def _all_reduce_problem(group: Group) -> str | None:
    total = float(group.sum_(torch.full((1,), group.rank + 1.0, device=group.device)))
    return None if total == group.size * (group.size + 1) / 2 else "The workers' all-reduce gave a wrong sum."
