"""What a GPU adds to the one training loop: placement, fixed shapes, capture, and a check of them all."""
