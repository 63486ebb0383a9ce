"""The rows of the table, in groups whose two sides are measured together."""

from collections.abc import Callable, Iterator
from statistics import fmean, median

from benchmarks.speed.bench import Bench, Run

Row = tuple[str, str, str, str]
HEADER = ("Work", "csa-dist", "Beside it", "Ratio")
DATA_LIMIT_GIB = 2
PLATEAU_EPOCHS = 10


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def against(work: str, ours: float, **peers: float) -> Row:
    """The ratio is to the fastest of the peers."""
    theirs = ", ".join(f"{name} {duration(seconds)}" for name, seconds in peers.items())
    return work, duration(ours), theirs, f"**{min(peers.values()) / ours:.1f}x**"


def seconds_an_epoch(run: Run, *phases: str) -> float:
    """A warm epoch's steps, and its share of checkpoints, history, diagnostics and any further `phases`."""
    extras = ("checkpoints", "history refresh", "diagnostics", *phases)
    others = sum(run.result["seconds"].get(phase, 0) for phase in extras) / len(run.records)
    return fmean(record["train_s"] for record in run.records[1:]) + others


def step(bench: Bench) -> Iterator[Row]:
    """We and DGL take turns, since a shared machine's speed drifts."""
    bench.steps("products-gat", "full", count=2)  # compiles
    turns = [
        (bench.steps("products-gat", "full"), bench.probe("dgl_step", "products-gat", "full"))
        for _ in range(3)
    ]
    runs, dgl = zip(*turns, strict=True)
    ours, pyg = median(run.step for run in runs), bench.probe("pyg_step", "products-gat", "full")
    yield against("`products-gat`, a step", ours, DGL=median(dgl), PyG=pyg)
    yield "Peak memory in training", f"{max(run.peak_gib for run in runs):.1f} GiB", "", ""


def csa_cost(bench: Bench) -> Iterator[Row]:
    yield "CSA-III's cost in a step", f"{bench.probe('csa_cost', 'products-gat', 'full'):+.1%}", "no CSA", ""


def epoch(bench: Bench) -> Iterator[Row]:
    before = bench.probe("dgl_step", "products-gat", "full")
    run = bench.train("products-gat", "full", "train.epochs=2")
    dgl = fmean([before, bench.probe("dgl_step", "products-gat", "full")]) * run.records[0]["step"]
    yield against("A warm epoch, with its checkpoints", seconds_an_epoch(run), DGL=dgl)
    yield "Its validation, on sampled neighbours", duration(run.result["seconds"]["validation"] / 2), "", ""
    yield (
        "Two epochs and exact scores, as a command",
        f"{duration(run.seconds)}, {run.peak_gib:.1f} GiB",
        "",
        "",
    )


def inference(bench: Bench) -> Iterator[Row]:
    bench.probe("inference", "products-gat", "cora")  # compiles
    ours, dgl, pyg = (
        bench.probe(f"{whose}inference", "products-gat", "full") for whose in ("", "dgl_", "pyg_")
    )
    yield against("Exact inference, all nodes", ours, DGL=dgl, PyG=pyg)


def other_models(bench: Bench) -> Iterator[Row]:
    models = {
        "GATv2": ("products-gat", "model.name=gatv2"),
        "UniMP": ("products-unimp", "train.batch_size=512"),
    }
    for name, (recipe, key) in models.items():
        ours, pyg = (
            bench.steps(recipe, "full", key, count=12).step,
            bench.probe("pyg_step", recipe, "full", key),
        )
        yield against(f"{name}, a step of 512 seeds", ours, PyG=pyg)


def growth(bench: Bench) -> Iterator[Row]:
    full, tenth = (
        1e9 * bench.steps("products-gat", graph).step / bench.probe("sampled_edges", "products-gat", graph)
        for graph in ("full", "tenth")
    )
    yield (
        "A step, by sampled edge",
        f"{full:.0f} ns",
        f"{tenth:.0f} ns at a tenth the size",
        f"{full / tenth:.2f}",
    )


def time_to_score(bench: Bench) -> Iterator[Row]:
    """The peer is charged only the steps that the leaderboard's recipe takes to first reach the score."""
    epochs = f"train.epochs={PLATEAU_EPOCHS}"
    usual = bench.train("products-gat", "tenth", "csa.scheme=none", epochs).records
    fast = bench.train("products-fast", "tenth", epochs).records
    dgl = bench.probe("dgl_step", "products-gat", "tenth")
    scores = [record["valid"] for record in usual]
    for name, target in (("best", max(scores)), ("first epoch's", scores[0])):
        work = f"`products-fast`, to `products-gat`'s {name} validation score ({target:.2%})"
        theirs, ours = (next((r for r in run if r["valid"] >= target), None) for run in (usual, fast))
        if ours is None:
            yield work, f"not reached: {max(record['valid'] for record in fast):.2%}", "", ""
        else:
            spent = sum(record["train_s"] for record in fast[: ours["epoch"]])
            yield against(work, spent, DGL=theirs["step"] * dgl)


def full_batch(bench: Bench) -> Iterator[Row]:
    bench.train("small-gat", "cora", "train.epochs=2")  # compiles
    for graph in ("cora", "squirrel"):
        run, pyg = bench.train("small-gat", graph), bench.probe("pyg_epoch", "small-gat", graph)
        work = f"`small-gat` on {graph.title()}"
        yield against(f"{work}, an epoch with validation", seconds_an_epoch(run, "validation"), PyG=pyg)
        yield f"{work}, as a command", duration(run.seconds), "", ""


def corners(bench: Bench) -> Iterator[Row]:
    cases = {
        "a hub of a million edges": ("hub",),
        "5,000 sparse features": ("wide",),
        "2,000 classes": ("classes",),
        "2 layers of 8 x 24, fan-out 25 and 15": (
            "tenth",
            *("model.layers=2", "model.heads=8", "model.width=24", "sampling.fanout=25,15"),
        ),
        "4 layers of 1 x 200, fan-out 4": (
            "tenth",
            *(
                "model.layers=4",
                "model.heads=1",
                "model.width=200",
                "model.output_heads=1",
                "sampling.fanout=4",
            ),
        ),
    }
    for name, case in cases.items():
        ours, dgl = bench.steps("products-gat", *case).step, bench.probe("dgl_step", "products-gat", *case)
        yield against(f"A step with {name}", ours, DGL=dgl)


def beyond_memory(bench: Bench) -> Iterator[Row]:
    limit, keys = ("prlimit", f"--data={DATA_LIMIT_GIB << 30}"), ("train.epochs=1", "sampling.fanout=5")
    free, limited = (bench.train("default", "large", *keys, under=under) for under in ((), limit))
    assert limited.result["test"] == free.result["test"]
    work = f"An epoch and exact scores on 4.6 GiB of features, allowed {DATA_LIMIT_GIB} GiB"
    yield work, duration(limited.seconds), f"{duration(free.seconds)} with no limit", ""


GROUPS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    group.__name__: group
    for group in (
        step,
        csa_cost,
        epoch,
        inference,
        other_models,
        growth,
        time_to_score,
        full_batch,
        corners,
        beyond_memory,
    )
}
