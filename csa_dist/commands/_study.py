"""What `tune` and `compare` share: the graph, the machines, the folder, and the way to a verdict."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any, Literal

from csa_dist.claim import claimed
from csa_dist.config import Config, load_config
from csa_dist.console import console
from csa_dist.graph import ensure_prepared, open_graph
from csa_dist.run.graph_source import GraphSource
from csa_dist.search.comparison import Comparison, Design
from csa_dist.search.folder import Manifest, StudyFolder
from csa_dist.search.trial import Feed, Trial
from csa_dist.service.capacity import on_cluster, this_machine
from csa_dist.service.tune_layout import Layout, lay_out
from csa_dist.storage import Location
from csa_dist.training import plan


class Study(ExitStack):
    """Holds the folder from `begin`, and Ray from when it is first needed, to the end of a `with` block."""

    def __init__(self, config: Config, out: Location, parallel: int | None, data: Any) -> None:
        super().__init__()
        self.folder, self._parallel = StudyFolder(out), parallel
        self.folder.check_usable()
        if not on_cluster(config.cluster):  # before a graph is downloaded for nothing
            lay_out(config.cluster, [this_machine()], "this machine", 0, parallel)
        location = ensure_prepared(config.data.source if data is None else data, config.data.root)
        if data is not None:
            config = load_config(config, {"data.source": location})
        self.graph = open_graph(location)
        self._source = GraphSource.of(config.data, location, self.graph)
        self.config = load_config(
            config, {"data.source": self._source.source, "data.root": self._source.root}
        )

    def check(self, configs: Iterable[Config]) -> None:
        """Raise InputError unless each can be trained on the graph."""
        alike = {str((c.data, c.model, c.csa.scheme, c.csa.layers, c.csa.bounds)): c for c in configs}
        for config in alike.values():
            plan.check(config, self.graph)

    def begin(self, kind: Literal["search", "comparison"], search: dict[str, Any] | None = None) -> None:
        """The last checks. From here on, `config` also says how many workers and threads a trial has."""
        self._layout = self._lay_out()
        self.config = load_config(self.config, self._layout.cluster_keys)
        self.enter_context(claimed(self.folder.folder))
        self.folder.begin(Manifest(kind=kind, config=self.config, graph=self.graph.info, search=search or {}))

    def run(self, feed: Feed, what: str, rungs: Sequence[int] = (), earlier: Sequence[Trial] = ()) -> None:
        from csa_dist.service.runtime import connect
        from csa_dist.service.tune import Setting, run_trials

        console.print(f"{what}: {self._layout}.")
        self.folder.reopen()
        self.enter_context(connect(self.config.cluster.address))
        setting = Setting(self._source, self.config.cluster, self._layout.plan, list(rungs))
        run_trials(feed, setting, self._layout.at_once, earlier)

    def compare(self, design: Design) -> Comparison:
        """Train whichever of the design's runs the folder lacks."""
        comparison = Comparison(design, self.graph.info, self.folder)
        if comparison.waiting:
            self.run(comparison, f"{len(comparison.waiting)} runs of {', '.join(design.schemes)}")
        return comparison

    def _lay_out(self) -> Layout:
        cluster, needs = self.config.cluster, (self.graph.num_edges, self._parallel)
        if not on_cluster(cluster):
            return lay_out(cluster, [this_machine()], "this machine", *needs)
        from csa_dist.service.nodes import possible_nodes
        from csa_dist.service.runtime import connect
        from csa_dist.service.sharing import check_shared

        self.enter_context(connect(cluster.address))
        layout = lay_out(cluster, possible_nodes(), "the cluster", *needs)
        check_shared(str(self.folder.folder), self._source.locations)
        return layout
