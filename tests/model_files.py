"""A run's model.safetensors, in a form that can be compared up to rounding."""

import re

import torch
from safetensors.torch import load

from csa_dist.run.folder import FITTED

NUMBER = re.compile(rb"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")


def model_tensors(content):
    """The weights, and the numbers in the calibration's JSON."""
    tensors = load(content)
    numbers = NUMBER.findall(tensors[FITTED].numpy().tobytes())
    return tensors | {FITTED: torch.tensor([float(number) for number in numbers])}
