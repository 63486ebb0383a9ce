"""Train `default` on each graph, and print the test scores beside those of other models.

    python -m benchmarks.accuracy DATA OUT [--tables suite,tables,paper,sampled,csa,tuned] [--page PAGE]

Finished runs are kept in OUT, so the same command resumes.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import csa_dist
from benchmarks.accuracy.graphs import PAPER, SAMPLED, SUITE, TABLES, Case, prepared
from benchmarks.pages import markdown, refresh
from csa_dist.config import load_config
from csa_dist.graph import Graph
from csa_dist.search.references import references
from csa_dist.training.state import Result

SPLITS, SEEDS = 5, 3
METRICS = {"accuracy": "accuracy", "roc_auc": "ROC-AUC", "average_precision": "average precision", "r2": "R²"}
FIRST_DEFAULT = {
    "model": {"name": "gatv2", "layers": 2, "heads": 4, "width": 16, "dropout": 0.3},
    "train": {"epochs": 1000, "patience": 50, "max_steps": 5000, "learning_rate": 0.01},
}
"""The `default` of 0.1.0."""


@dataclass(frozen=True)
class Bench:
    name: str
    case: Case
    graph: Graph
    folder: Path

    @property
    def keys(self) -> dict[str, Any]:
        return {"data.source": self.folder / "graph", "eval.metric": self.case.metric}

    @property
    def splits(self) -> range:
        return range(min(len(self.graph.splits), SPLITS))

    def runs(self, label: str, recipe: Any, keys: dict[str, Any] | None = None) -> list[Result]:
        """Five splits if the graph has them, and otherwise three seeds."""
        count = len(self.splits) if len(self.splits) > 1 else SEEDS
        return [
            csa_dist.train(
                recipe,
                self.keys | (keys or {}) | {"data.split": run % len(self.splits), "train.seed": run},
                out=self.folder / f"{label}-{run}",
            )
            for run in range(count)
        ]

    def references(self) -> list[str]:
        found = references(load_config("default", self.keys), self.graph, self.splits)
        assert found is not None
        mark = " (linear)" * found.is_linear
        return [f"{100 * each.mean:.1f}{mark}" for each in (found.own, found.with_means)]

    @property
    def published(self) -> str:
        return f"{self.case.published or ''}"


def benches(cases: dict[str, Case], data: Path, out: Path) -> Iterator[Bench]:
    for name, case in cases.items():
        yield Bench(name, case, prepared(case, data, out / name / "graph"), out / name)


def score(results: list[Result]) -> str:
    scores = [100 * (result.test or 0) for result in results]
    return f"{fmean(scores):.1f} ± {stdev(scores):.1f}"


def beside_references(bench: Bench) -> list[str]:
    results = bench.runs("default", "default")
    return [bench.name, METRICS[results[0].metric], score(results), *bench.references()]


def tuned(bench: Bench) -> list[str]:
    """The search sees the first split alone."""
    search, timing = bench.folder / "search", bench.folder / "search-minutes.txt"
    if not timing.exists():
        started = time.monotonic()
        csa_dist.tune("best", "default", bench.keys, out=search)
        timing.write_text(f"{(time.monotonic() - started) / 60:.0f}")
    return [bench.name, score(bench.runs("tuned", search / "best.yaml")), bench.published, timing.read_text()]


def sampled(bench: Bench) -> list[str]:
    ours = bench.runs("sampled", "default", {"sampling.fanout": 10})
    return [
        bench.name,
        score(ours),
        score(bench.runs("products-gat", "products-gat", {"train.patience": 10})),
    ]


def with_csa(bench: Bench) -> list[str]:
    """Validation scores, since they choose the recipe's setting. Each run keeps the choices of its twin."""
    plain, gains = bench.runs("default", "default"), []
    for scheme in ("identity", "history"):
        twins = [
            csa_dist.train(
                bench.folder / f"default-{run}/config.yaml",
                {"csa.scheme": scheme},
                out=bench.folder / f"{scheme}-{run}",
            )
            for run in range(len(plain))
        ]
        each = [100 * ((twin.valid or 0) - (own.valid or 0)) for twin, own in zip(twins, plain, strict=True)]
        gains.append(f"{fmean(each):+.2f} ± {stdev(each) / len(each) ** 0.5:.2f}")
    return [bench.name, *gains]


def beside_the_first(bench: Bench) -> list[str]:
    return [bench.name, score(bench.runs("default", "default")), score(bench.runs("first", FIRST_DEFAULT))]


_BESIDE = ["Graph", "Metric", "`default`", "Trees, own columns", "Trees, with neighbours' means"]
PARTS = {
    "suite": (SUITE, [*_BESIDE, "Tuned GAT"], lambda bench: [*beside_references(bench), bench.published]),
    "tables": (TABLES, _BESIDE, beside_references),
    "paper": (PAPER, ["Graph", "`default`", "Two-layer GATv2 with CSA-III"], beside_the_first),
    "sampled": (SAMPLED, ["Graph", "`default`, sampled", "`products-gat`"], sampled),
    "csa": (SUITE, ["Graph", "CSA-II", "CSA-III"], with_csa),
    "tuned": (
        {name: case for name, case in SUITE.items() if case.published},
        ["Graph", "After `tune best`", "Tuned GAT", "Minutes"],
        tuned,
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--tables", default=",".join(PARTS))
    parser.add_argument("--page", type=Path)
    args = parser.parse_args()
    for name in args.tables.split(","):
        cases, header, row = PARTS[name]
        table = markdown(header, map(row, benches(cases, args.data, args.out)))
        print(table, flush=True)
        if args.page:
            refresh(args.page, {name: table})


if __name__ == "__main__":
    main()
