"""A paired experiment: each scheme is trained on the same splits and seeds, and nothing else differs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import xxhash

from csa_dist.config import Config, load_config
from csa_dist.console import console
from csa_dist.errors import InputError, RunError
from csa_dist.graph import GraphInfo
from csa_dist.run.output import settings_of
from csa_dist.search.folder import StudyFolder
from csa_dist.search.pace import Pace
from csa_dist.search.statistics import paired_difference, spread
from csa_dist.search.trial import Trial
from csa_dist.search.verdict import BASELINE, CONTROL, Arm, Contrast, Verdict

SMALL_TEST_SET = 200


@dataclass(frozen=True)
class Design:
    """On one split, a pair is a seed. On several, a pair is a split, whose seeds are averaged."""

    config: Config
    schemes: Sequence[str]  # baselines included
    splits: Sequence[int]
    seeds: Sequence[int]

    def runs(self, scheme: str) -> list[list[Trial]]:
        """By pair."""
        if len(self.splits) == 1:
            return [[self._run(scheme, self.splits[0], seed)] for seed in self.seeds]
        # Each split has seeds of its own, or one lucky start would count once for every split.
        shift = len(self.seeds)
        return [[self._run(scheme, split, s + shift * split) for s in self.seeds] for split in self.splits]

    def contrasts(self) -> list[tuple[str, str]]:
        """The control is set against the baseline only when it is all that there is to compare."""
        subjects = [scheme for scheme in self.schemes if scheme not in (BASELINE, CONTROL)]
        if not subjects:
            return [(CONTROL, BASELINE)] if {CONTROL, BASELINE} <= set(self.schemes) else []
        return [(scheme, base) for base in (BASELINE, CONTROL) if base in self.schemes for scheme in subjects]

    def _run(self, scheme: str, split: int, seed: int) -> Trial:
        config = load_config(
            self.config, {"csa.scheme": scheme, "data.split": split, "train.seed": seed % 2**32}
        )
        name = f"{scheme}-split{split}-seed{config.train.seed}-{_identity(config)[:8]}"
        return Trial(name=name, config=config, scores_test=True)


def check_scorable(config: Config, graph: GraphInfo, splits: Sequence[int]) -> None:
    if not config.eval.enabled:
        raise InputError("A verdict needs scores, so it needs eval.enabled=true.")
    for split in splits:
        for part, size in zip(("validation", "test"), graph.split_sizes[split][1:], strict=True):
            if not size:
                raise InputError(
                    f"Split {split} of {graph.name} has no {part} nodes. A verdict needs validation nodes "
                    "to choose on, and test nodes to score the choice."
                )


class Comparison:
    """A Feed of the design's runs that its folder lacks. Runs that failed before are tried again."""

    def __init__(self, design: Design, graph: GraphInfo, folder: StudyFolder) -> None:
        self.design, self.graph, self.folder = design, graph, folder
        self.planned = {scheme: design.runs(scheme) for scheme in design.schemes}
        self.finished = {
            _identity(run.config): run for run in folder.runs().values() if run.status != "failed"
        }
        pairs = zip(*self.planned.values(), strict=True)
        runs = [run for pair in pairs for arm in pair for run in arm]
        self.waiting = [run for run in runs if _identity(run.config) not in self.finished]
        self._pace = Pace(len(runs) - len(self.waiting), len(runs))

    def next_trial(self) -> Trial | None:
        return self.waiting.pop(0) if self.waiting else None

    def finish(self, trial: Trial) -> None:
        self.folder.add_run(trial)
        self.finished[_identity(trial.config)] = trial
        console.print(f"{self._pace.count()} {trial.name.rpartition('-')[0]} {trial.outcome()}")

    def runs(self) -> list[Trial]:
        return [
            self.finished[_identity(run.config)]
            for pairs in self.planned.values()
            for pair in pairs
            for run in pair
        ]

    def verdict(self) -> Verdict:
        arms = {
            scheme: [[self.finished[_identity(run.config)] for run in pair] for pair in pairs]
            for scheme, pairs in self.planned.items()
        }
        runs = self.runs()
        if failed := [run for run in runs if run.status == "failed"]:
            raise RunError(
                f"{len(failed)} of {len(runs)} runs failed, the first with {failed[0].error}\n"
                "The same command tries them again."
            )
        if not (result := next((run.result for run in runs if run.result), None)):
            raise RunError(f"Every run diverged. {runs[0].error}")
        tests = {scheme: _scores(pairs, "test") for scheme, pairs in arms.items()}
        return Verdict(
            metric=result.metric,
            arms=[_arm(scheme, pairs, result.higher_is_better) for scheme, pairs in arms.items()],
            contrasts=[
                self._contrast(*contrast, tests, result.higher_is_better)
                for contrast in self.design.contrasts()
            ],
            scope=self._scope(),
        )

    def _contrast(
        self, scheme: str, baseline: str, tests: dict[str, list[float]], higher_is_better: bool
    ) -> Contrast:
        if min(len(tests[scheme]), len(tests[baseline])) < len(self.planned[scheme]):
            return Contrast(scheme=scheme, baseline=baseline, difference=None)
        trained, tested = self._sizes()
        difference = paired_difference(
            tests[scheme],
            tests[baseline],
            comparisons=len(self.design.contrasts()),
            overlap=tested / trained if len(self.design.splits) > 1 else 0,
            resolution=1 / tested if higher_is_better else 0,
            higher_is_better=higher_is_better,
        )
        return Contrast(scheme=scheme, baseline=baseline, difference=difference)

    def _sizes(self) -> tuple[float, float]:
        trained, _, tested = zip(
            *(self.graph.split_sizes[split] for split in self.design.splits), strict=True
        )
        return fmean(trained), fmean(tested)

    def _scope(self) -> str:
        splits, seeds, tested = self.design.splits, len(self.design.seeds), round(self._sizes()[1])
        if len(splits) == 1:
            scope = (
                f"This covers the luck of training ({seeds} paired seeds) on the {tested:,} test nodes of "
                f"split {splits[0]} of {self.graph.name}, and not other nodes, splits or settings."
            )
        else:
            scope = (
                f"This covers {len(splits)} splits of {self.graph.name}, with about {tested:,} test nodes "
                "each, and not other graphs or settings. The splits share nodes, and intervals are widened "
                "for that."
            )
        if (count := len(self.design.contrasts())) > 1:
            scope += f" The {count} intervals hold together with 95% confidence."
        if tested < SMALL_TEST_SET:
            scope += f" The test set is small: one node is {100 / tested:.1f}% of it."
        return scope


def _identity(config: Config) -> str:
    """Runs are known by their settings, so that one stored before a key existed still counts."""
    return xxhash.xxh3_64_hexdigest(json.dumps(settings_of(config), sort_keys=True).encode())


def _arm(scheme: str, pairs: list[list[Trial]], higher_is_better: bool) -> Arm:
    runs = [run for pair in pairs for run in pair]
    valid, test = _scores(pairs, "valid"), _scores(pairs, "test")
    return Arm(
        scheme=scheme,
        runs=[run.name for run in runs],
        lost=sum(run.result is None or run.result.test is None for run in runs),
        valid=spread(valid, higher_is_better) if valid else None,
        test=spread(test, higher_is_better) if test else None,
    )


def _scores(pairs: list[list[Trial]], part: str) -> list[float]:
    """A score for each pair that has lost no run."""
    scores = [[getattr(run.result, part, None) for run in pair] for pair in pairs]
    return [fmean(pair) for pair in scores if None not in pair]  # type: ignore[arg-type]
