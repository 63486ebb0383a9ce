"""Screen variants of CSA on validation data, then test the best one, once, on other graphs.

    python -m benchmarks.study --root PYG_ROOT --out DIR

Finished runs are kept in DIR, so the same command resumes. The tables go to standard output.
"""

import argparse
import json
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.pages import markdown, refresh
from benchmarks.study.runs import Condition, run
from benchmarks.study.variants import VARIANTS
from csa_dist.graph import Part
from csa_dist.search.statistics import paired_difference

CONTROLS = ("none", "probe only")
DECIDING = [Condition(data) for data in ("wisconsin", "cora", "chameleon")]
PLANTED = [Condition("planted", model, added_edges=2, runs=5) for model in ("gat", "gatv2", "unimp")]
NOISY, NOISY_CONFIRMING = (Condition(data, "unimp", added_edges=1) for data in ("cora", "citeseer"))
OTHER_SCREENS = [Condition("wisconsin", "gatv2"), NOISY]
CONFIRMING = [Condition(data) for data in ("texas", "cornell", "citeseer", "actor", "squirrel")]


class Study:
    def __init__(self, root: Path, out: Path, seconds: float) -> None:
        self.root, self.ledger, self.deadline = root, out / "runs.jsonl", time.monotonic() + seconds
        out.mkdir(parents=True, exist_ok=True)
        self.ledger.touch()
        self.found = {
            tuple(line["key"]): line for line in map(json.loads, self.ledger.read_text().splitlines())
        }

    def complete(self, conditions: Sequence[Condition], names: Sequence[str], part: Part) -> None:
        wanted = ((each, index, name) for each in conditions for index in range(each.runs) for name in names)
        for condition, index, name in wanted:
            key = (str(condition), name, index)
            if key not in self.found:
                if time.monotonic() > self.deadline:
                    raise SystemExit(f"Out of time after {len(self.found)} runs. The same command resumes.")
                self.found[key] = {"key": key} | run(condition, name, index, self.root, part)
                with self.ledger.open("a") as file:
                    file.write(json.dumps(self.found[key]) + "\n")

    def values(self, conditions: Sequence[Condition], name: str, field: str = "score") -> list[float]:
        """For each run, the mean over the conditions."""
        runs = range(min(each.runs for each in conditions))
        return [fmean(self.found[str(each), name, index][field] for each in conditions) for index in runs]

    def gain(
        self, conditions: Sequence[Condition], name: str, over: str = "none", field: str = "score"
    ) -> str:
        overlap = fmean(self.values(conditions, name, "overlap"))
        arms = (self.values(conditions, arm, field) for arm in (name, over))
        difference = paired_difference(*arms, overlap=overlap)
        return f"{100 * difference.mean:+.1f} ± {100 * (difference.high - difference.mean):.1f}"

    def table(self, columns: dict[str, list[Condition]], names: Sequence[str], field: str = "score") -> str:
        """The first row is the level without CSA; the others are paired differences from it."""

        def cell(name: str, group: list[Condition]) -> str:
            level = f"{100 * fmean(self.values(group, name, field)):.1f}"
            return level if name == "none" else self.gain(group, name, field=field)

        rows = ([name, *(cell(name, group) for group in columns.values())] for name in names)
        return markdown(["", *columns], rows)


def each(conditions: Sequence[Condition], mean: bool = False) -> dict[str, list[Condition]]:
    return {str(condition): [condition] for condition in conditions} | (
        {"mean": list(conditions)} if mean else {}
    )


def confirmation(
    study: Study, deciding: list[Condition], confirming: list[Condition], also: Sequence[str] = ()
) -> str:
    """The variant that validated best under `deciding`, on the test nodes of `confirming`."""
    candidates = [name for name in VARIANTS if name not in CONTROLS]
    best = max(candidates, key=lambda name: fmean(study.values(deciding, name)))
    arms = list(dict.fromkeys([*CONTROLS, *also, best]))
    study.complete(confirming, arms, Part.TEST)
    table = study.table(each(confirming, mean=len(confirming) > 1), arms)
    against_control = study.gain(confirming, best, over="probe only")
    return f'{table}\n\n"{best}" against the probe-only control: {against_control}.'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--root", type=Path, help="where PyG's data sets are, or are downloaded to")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no run after this long")
    parser.add_argument("--page", type=Path, help="also refresh the tables of docs/study.md")
    args = parser.parse_args()
    study, names = Study(args.root, args.out, args.seconds), list(VARIANTS)

    study.complete([*PLANTED, *DECIDING, *OTHER_SCREENS], names, Part.VALID)
    tables = {
        "deciding": study.table(each(DECIDING, mean=True), names),
        "screening": study.table(each([*PLANTED, *OTHER_SCREENS]), names),
        "attention": study.table(each([*PLANTED, NOISY]), names, "on_true_edges"),
        "confirming": confirmation(study, DECIDING, CONFIRMING),
        "confirming-noisy": confirmation(study, [NOISY], [NOISY_CONFIRMING], also=["III"]),
    }
    print(*(f"{name}\n\n{table}\n" for name, table in tables.items()), sep="\n")
    if args.page:
        refresh(args.page, tables)


if __name__ == "__main__":
    main()
