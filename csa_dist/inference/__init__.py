"""A model's outputs from all neighbours, layer by layer."""
