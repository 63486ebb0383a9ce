"""A worker's part of a step as one CUDA graph: sampling, forward, CSA, history and backward.

The all-reduce and Adam follow it as three ordinary launches. NCCL's watchdog cannot see a captured
collective, so a lost worker would hang the others. Workers are also left free to capture at different steps.
"""

import gc
from collections.abc import Callable

import torch
from torch import Tensor

from csa_dist.training.batch import Seeds


class Captured:
    """It is handed the function at each call: holding a step's method would keep its memory in a cycle."""

    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()
        self._recording: tuple[torch.cuda.CUDAGraph, Seeds, Tensor] | None = None

    def __call__(self, function: Callable[[Seeds], Tensor], seeds: Seeds) -> Tensor:
        """The function's result, which the next call overwrites."""
        if self._recording is None or self._recording[1].shapes != seeds.shapes:
            return self._run_and_capture(function, seeds.clone())
        graph, given, result = self._recording
        for static, fresh in zip(given.tensors, seeds.tensors, strict=True):
            static.copy_(fresh)
        graph.replay()
        return result

    def _run_and_capture(self, function: Callable[[Seeds], Tensor], given: Seeds) -> Tensor:
        """A real step is the warm-up that compiles the kernels. Capture runs nothing, so it counts once."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = function(given)
        torch.cuda.synchronize()
        self._recording = None
        gc.collect()  # freeing an older graph in the middle of a capture would spoil it
        graph = torch.cuda.CUDAGraph()
        # NCCL's watchdog goes on asking CUDA about events, from a thread of its own.
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            self._recording = graph, given, function(given)
        return result
