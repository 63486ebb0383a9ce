"""A trained model as stock PyG layers: `stock_model.py` is the model, and `weights.py` renames ours."""
