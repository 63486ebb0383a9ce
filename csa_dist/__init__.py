"""Train attention GNNs with Causal Supervision of Attention.

Each command of `csa-dist` is the function of the same name here. They are imported on first use, so
that the command line answers without loading torch.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from csa_dist.environment import BRIEF_SPINS
from csa_dist.errors import InputError, RunError
from csa_dist.version import __version__

if TYPE_CHECKING:
    from csa_dist.cli._submitting import submit
    from csa_dist.commands.compare import compare
    from csa_dist.commands.doctor import doctor
    from csa_dist.commands.export import export
    from csa_dist.commands.jobs import jobs
    from csa_dist.commands.predict import predict
    from csa_dist.commands.prepare import prepare
    from csa_dist.commands.report import report
    from csa_dist.commands.train import train
    from csa_dist.commands.tune import tune

os.environ.update(BRIEF_SPINS)

__all__ = [
    "InputError",
    "RunError",
    "__version__",
    "compare",
    "doctor",
    "export",
    "jobs",
    "predict",
    "prepare",
    "report",
    "submit",
    "train",
    "tune",
]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'csa_dist' has no attribute {name!r}")
    module = "cli._submitting" if name == "submit" else f"commands.{name}"
    return getattr(import_module(f"csa_dist.{module}"), name)
