"""Fetch a batch's features from host memory while the batch before it is computed."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from csa_dist.devices.graph_data import GraphData
from csa_dist.training.batch import Batch


def prefetching(fetch: Callable[[Batch], Tensor], data: GraphData) -> Callable[[Batch], Batch]:
    """What to pass each batch through: nothing, unless padded steps read features from the host."""
    wanted = data.placement.fixed_shapes and "features" in data.placement.on_host
    return _Prefetcher(fetch) if wanted else lambda batch: batch


class _Prefetcher:
    """The host queues steps ahead of the GPU, so a fetch on a second stream overlaps the step before it."""

    def __init__(self, fetch: Callable[[Batch], Tensor]) -> None:
        self._fetch, self._stream = fetch, torch.cuda.Stream()

    def __call__(self, batch: Batch) -> Batch:
        main = torch.cuda.current_stream()
        with torch.cuda.stream(self._stream):
            fetched = self._fetch(batch)
        main.wait_stream(self._stream)
        rows = fetched.clone()
        self._stream.wait_stream(main)  # the next fetch may reuse `fetched`, and starts as this step does
        return replace(batch, features=rows)
