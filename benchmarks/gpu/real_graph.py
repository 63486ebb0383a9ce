"""Train on Cora on a device and on the CPU, and fail if their mean scores are a point apart.

python -m benchmarks.gpu.real_graph DEVICE [ROOT]
"""

import sys
import tempfile
from statistics import fmean

import csa_dist

SPLITS, MOST_APART = 3, 0.01
CASES = {
    "Sampled GAT with CSA-III": (
        "products-gat",
        {"model.width": 16, "train.epochs": 15, "train.learning_rate": 0.01},
    ),
    "DeepGAT in full batch": ("default", {"model.layers": 2, "model.skip": True, "train.epochs": 100}),
}


def mean_score(recipe: str, keys: dict[str, object]) -> float:
    def score(split: int) -> float:
        with tempfile.TemporaryDirectory() as out:
            result = csa_dist.train(recipe, keys | {"data.split": split}, out=out)
        return ((result.valid or 0) + (result.test or 0)) / 2

    return fmean(map(score, range(SPLITS)))


def main() -> None:
    device, root, gaps = sys.argv[1], next(iter(sys.argv[2:]), None), []
    for name, (recipe, keys) in CASES.items():
        keys = keys | {"data.source": "cora", "data.root": root, "cluster.workers": 1, "cluster.threads": 2}
        scores = {each: mean_score(recipe, keys | {"cluster.device": each}) for each in {device, "cpu"}}
        found, expected = scores[device], scores["cpu"]
        print(f"{name}: {found:.4f} on {device}, {expected:.4f} on the CPU")
        gaps.append(abs(found - expected))
    sys.exit(max(gaps) > MOST_APART)


if __name__ == "__main__":
    main()
