"""What `tune` and `compare` share: the graph, the machines, the folder, and the way to a verdict."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from csa_dist.claim import claimed
from csa_dist.commands._layout import lay_out
from csa_dist.commands._source import open_source, settled
from csa_dist.config import Config, load_config
from csa_dist.console import console
from csa_dist.search.comparison import Comparison, Design
from csa_dist.search.folder import Manifest, StudyFolder
from csa_dist.search.trial import Feed, Trial
from csa_dist.service.launch import Launcher
from csa_dist.storage import Location
from csa_dist.training import checks


class Study(Launcher):
    """Holds the folder from `begin`, and Ray from when it is first needed, to the end of a `with` block."""

    def __init__(self, config: Config, out: Location, parallel: int | None, data: Any) -> None:
        self.folder, self._parallel = StudyFolder(out), parallel
        self.folder.check_usable()
        super().__init__(config.cluster)
        config, self.graph, _, self._source = open_source(checks.checked_names(config), data)
        config = settled(
            config, self.graph, self.folder.manifest().config if self.folder.has_trials() else None
        )
        self.config = load_config(
            config, {"data.source": self._source.source, "data.root": self._source.root}
        )

    def check_trainable(self, configs: Iterable[Config]) -> None:
        """Raise InputError unless each can be trained on the graph."""
        alike = {str((c.data, c.model, c.csa.scheme, c.csa.layers, c.csa.bounds)): c for c in configs}
        for config in alike.values():
            checks.check(config, self.graph)

    def begin(self, kind: Literal["search", "comparison"], search: dict[str, Any] | None = None) -> None:
        """The last checks. From here on, `config` also says how many workers and threads a trial has."""
        self._layout = lay_out(
            self.cluster, *self.machines(self._parallel or 1), self.graph.num_edges, self._parallel
        )
        self.check(self._source, [str(self.folder.folder)])
        self.config = load_config(self.config, self._layout.cluster_keys)
        self.enter_context(claimed(self.folder.folder))
        self.folder.folder.clear_drafts()
        self.folder.begin(Manifest(kind=kind, config=self.config, graph=self.graph.info, search=search or {}))

    def run_trials(
        self, feed: Feed, what: str, rungs: Sequence[int] = (), earlier: Sequence[Trial] = ()
    ) -> None:
        from csa_dist.service.tune import TrialSetup, run_trials

        console.print(f"{what}: {self._layout}.")
        self.folder.reopen()
        self.connect()
        setup = TrialSetup(self._source, self.config.cluster, self._layout.plan, list(rungs))
        run_trials(feed, setup, self._layout.at_once, earlier)

    def compare(self, design: Design) -> Comparison:
        """Train whichever of the design's runs the folder lacks."""
        comparison = Comparison(design, self.graph.info, self.folder)
        if comparison.waiting:
            self.run_trials(comparison, f"{len(comparison.waiting)} runs of {', '.join(design.schemes)}")
        return comparison
