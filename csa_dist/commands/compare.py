"""`csa-dist compare`."""

from collections.abc import Sequence
from typing import Any

from csa_dist.commands._study import Study
from csa_dist.config import Config, Overrides, Recipe, load_config
from csa_dist.errors import InputError
from csa_dist.graph import Graph
from csa_dist.search.comparison import Design, check_scorable
from csa_dist.search.folder import TABLE
from csa_dist.search.references import references
from csa_dist.search.space import MAX_PAIRS
from csa_dist.search.table import to_parquet
from csa_dist.search.verdict import BASELINE, CONTROL, Verdict
from csa_dist.storage import Location
from csa_dist.training import checks

DEFAULT_SEEDS = 10
PAPER_SCHEMES = ("random", "identity", "history")


def compare(
    recipe: Recipe,
    overrides: Overrides = (),
    *,
    out: Location,
    schemes: str | Sequence[str] = (),
    seeds: int | None = None,
    splits: int | str | None = None,
    control: bool = True,
    parallel: int | None = None,
    data: Any = None,
) -> Verdict:
    """Train schemes and their baselines in pairs, and say whether each helps. It resumes.

    Args:
        out: The comparison's folder: a path or an fsspec URL.
        schemes: By default the recipe's own or, if it has none, the paper's three.
        seeds: How many for each split. By default 10, or 1 with several splits.
        splits: Pair by the graph's first so many stored splits, or "all", and not by seeds on `data.split`.
        control: Also compare with the probe-only control.
        parallel: The most runs at once. By default, as many as fit.
        data: A PyG `Data` object to train on, in place of `data.source`.

    Raises:
        InputError: Before any training, if the recipe, the machines or the folder will not do.
        RunError: If a run fails. The others are kept.
    """
    config = load_config(recipe, overrides)
    arms = _arms(config, schemes, control)
    for arm in arms.values():
        checks.checked_names(arm)
    seeds = (DEFAULT_SEEDS if splits is None else 1) if seeds is None else seeds
    if not (fewest := 2 if splits is None else 1) <= seeds <= MAX_PAIRS:
        raise InputError(f"--seeds should be from {fewest} to {MAX_PAIRS}, not {seeds}.")
    with Study(config, out, parallel, data) as study:
        chosen = [config.data.split] if splits is None else _splits(splits, study.graph)
        changes = [{"csa.scheme": scheme, "data.split": split} for scheme in arms for split in chosen]
        study.check_trainable(load_config(study.config, each) for each in changes)
        check_scorable(config, study.graph.info, chosen)
        study.begin("comparison")
        first = config.train.seed
        comparison = study.compare(Design(study.config, list(arms), chosen, range(first, first + seeds)))
        keys = ("csa.scheme", "data.split", "train.seed")
        study.folder.folder.write(TABLE, to_parquet(comparison.runs(), keys))
        verdict = comparison.verdict()
        verdict.references = references(study.config, study.graph, chosen)
        study.folder.conclude(verdict)
        return verdict


def _arms(config: Config, schemes: str | Sequence[str], control: bool) -> dict[str, Config]:
    names = (schemes if isinstance(schemes, str) else " ".join(schemes)).replace(",", " ").split()
    names = names or list(PAPER_SCHEMES if config.csa.scheme == BASELINE else [config.csa.scheme])
    subjects = [load_config(config, {"csa.scheme": name}) for name in names]
    if all(subject.csa.scheme == BASELINE for subject in subjects):
        raise InputError("Schemes are compared with none, so name another, such as --schemes history.")
    baselines = [load_config(config, {"csa.scheme": name}) for name in (BASELINE, CONTROL)[: 1 + control]]
    return {arm.csa.scheme: arm for arm in baselines + subjects}


def _splits(wanted: int | str, graph: Graph) -> list[int]:
    stored, text = len(graph.splits), str(wanted).strip().lower()
    if stored < 2:
        raise InputError(f"{graph.info.name} has one stored split, so leave --splits out and pair by seeds.")
    if text not in ("all", *map(str, range(2, stored + 1))):
        raise InputError(f"--splits should be `all` or a count from 2 to {stored}, not {wanted}.")
    return list(range(stored if text == "all" else int(text)))
