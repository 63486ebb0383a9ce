"""Fetch a batch's features from host memory while the batch before it is computed."""

from collections.abc import Callable
from dataclasses import replace

import torch

from csa_dist.training.batch import Seeds
from csa_dist.training.loading import Loader


def prefetching(loader: Loader) -> Callable[[Seeds], Seeds]:
    """What to pass each step's seeds through: nothing, unless padded steps read features from the host."""
    placement = loader.data.placement
    return _Prefetcher(loader) if placement.fixed_shapes and "features" in placement.on_host else lambda x: x


class _Prefetcher:
    """The host queues steps ahead of the GPU, so a fetch on a second stream overlaps the step before it."""

    def __init__(self, loader: Loader) -> None:
        self._loader, self._stream = loader, torch.cuda.Stream()

    def __call__(self, seeds: Seeds) -> Seeds:
        main = torch.cuda.current_stream()
        with torch.cuda.stream(self._stream):  # draws are repeatable, so the step samples the same again
            fetched = self._loader.fetch(seeds, self._loader.sample(seeds)).node_rows.read()
        main.wait_stream(self._stream)
        rows = fetched.clone()
        self._stream.wait_stream(main)  # the next fetch may reuse `fetched`, and starts as this step does
        return replace(seeds, fetched=rows)
