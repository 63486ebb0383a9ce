"""The same work written with PyG and with DGL, to time beside ours."""
