import pytest


@pytest.fixture
def cuda(monkeypatch):
    """Simulated graphs and streams, and tiles so large that the interpreter needs few of them."""
    pytest.importorskip("triton")
    from importlib import import_module

    from tests.training.gpu.simulated import simulated_cuda

    monkeypatch.setattr("csa_dist.ops.gpu.tiles.TILE", 1 << 14)
    monkeypatch.setattr(import_module("csa_dist.ops.gpu.sample"), "SLOTS", 1 << 11)
    with simulated_cuda() as counts:
        yield counts
