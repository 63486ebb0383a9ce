"""The loop and its step. They know torch.distributed, but neither Ray nor any file."""
