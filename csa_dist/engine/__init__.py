"""Training, inference, metrics and checkpoints. The engine knows torch.distributed, but not Ray."""
