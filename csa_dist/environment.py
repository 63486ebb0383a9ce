"""Environment variables, through which alone many settings of Ray and OpenMP can be given."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

BRIEF_SPINS = (
    {} if "OMP_WAIT_POLICY" in os.environ else {"GOMP_SPINCOUNT": os.getenv("GOMP_SPINCOUNT", "1000")}
)
"""By default a waiting thread spins for milliseconds, so two trainings on the same cores each slow down
tenfold or more. OpenMP reads this once, when torch is imported."""


@contextmanager
def environment(variables: Mapping[str, str | None]) -> Iterator[None]:
    """Set them for a while. None removes one."""
    before = {name: os.environ.get(name) for name in variables}
    _set(variables)
    try:
        yield
    finally:
        _set(before)


def _set(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        os.environ.pop(name, None) if value is None else os.environ.update({name: value})
