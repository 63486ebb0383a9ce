"""From a network's outputs to estimates that can be acted on. All of it is chosen on validation nodes."""

from csa_dist.calibration.blend import Blend

__all__ = ["Blend"]
