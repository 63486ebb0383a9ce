"""One attempt at a function on a group of Ray Train workers, with only the parts of Train that it needs."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import ray
from fsspec.implementations.memory import MemoryFileSystem
from pyarrow.fs import FSSpecHandler, PyFileSystem
from ray.train import BackendConfig, FailureConfig, RunConfig, ScalingConfig
from ray.train.backend import Backend
from ray.train.v2._internal.callbacks import AcceleratorSetupCallback
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from csa_dist.service.capacity import Plan

TRAIN_SETTINGS = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",
    "RAY_TRAIN_WORKER_HEALTH_CHECK_TIMEOUT_S": "30",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_ENABLE_PRINT_PATCH": "0",
}


class _PeerVisibleGpus(Backend):
    share_cuda_visible_devices = True  # NCCL needs to see a machine's other GPUs to use NVLink


@dataclass
class _BackendConfig(BackendConfig):
    """Workers make the process group themselves, which spares the controller the import of torch."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _PeerVisibleGpus


class _Trainer(DataParallelTrainer):
    controller: Any = None

    def _create_default_callbacks(self) -> list[Any]:
        # Each of the others starts an actor, for data sets, metrics and the like, and takes a second.
        return [AcceleratorSetupCallback(self.backend_config, self.scaling_config)]

    def _register_sigint_handler(self, controller: Any) -> None:
        # Train's own handler turns Ctrl-C into exit status 0.
        self.controller = controller


def fit(function: Callable[[], Any], plan: Plan, avoid: Collection[str], start_seconds: float) -> Any:
    """Run `function` on the planned workers, none of them on the nodes to `avoid`; return rank 0's result."""
    threads = str(plan.threads)
    trainer = _Trainer(
        lambda: function(),  # Train passes an argument to anything that has a parameter
        backend_config=_BackendConfig(),
        scaling_config=ScalingConfig(
            num_workers=plan.workers,
            use_gpu=plan.use_gpu,
            resources_per_worker=plan.resources,
            label_selector={"ray.io/node-id": f"!in({','.join(avoid)})"} if avoid else None,
        ),
        run_config=RunConfig(
            # The run folder holds all state; Train's own stays in memory.
            storage_filesystem=PyFileSystem(FSSpecHandler(MemoryFileSystem())),
            storage_path="/ray-train",
            failure_config=FailureConfig(
                max_failures=0, controller_failure_limit=0, max_preemption_failures=0
            ),
            worker_runtime_env={"env_vars": {"OMP_NUM_THREADS": threads, "NUMBA_NUM_THREADS": threads}},
        ),
    )
    settings = TRAIN_SETTINGS | {"RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": str(start_seconds)}
    try:
        with patch.dict(os.environ, {key: os.environ.get(key, value) for key, value in settings.items()}):
            return trainer.fit().return_value
    finally:
        if trainer.controller is not None:
            ray.kill(trainer.controller)  # its workers and their reservation end with it
