"""The prepared graph as a folder: its manifest, saving and opening."""
