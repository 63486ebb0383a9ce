"""Reading newer tables as a training graph's were read."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from csa_dist.errors import InputError
from csa_dist.graph.feature_table import as_matrix, dense
from csa_dist.graph.graph import Graph, GraphInfo, Part
from csa_dist.graph.ids import node_ids, rows_of
from csa_dist.graph.structure import STRUCTURAL_FEATURES
from csa_dist.graph.tables.description import description_of
from csa_dist.graph.tables.drift import Change, Profile, sample_rows
from csa_dist.graph.tables.edges import EdgeRows, EdgeSource
from csa_dist.graph.tables.features import Encoded, apply_columns
from csa_dist.graph.tables.labels import read_labels
from csa_dist.graph.tables.names import match_column, simplified
from csa_dist.graph.tables.node_source import NodeSource
from csa_dist.graph.tables.options import flag
from csa_dist.graph.tables.plan import Plan
from csa_dist.graph.tables.user_splits import read_splits
from csa_dist.quoting import quoted
from csa_dist.tasks import task_class

SETTLED = (
    "categorical",
    "text",
    "task",
    "positive",
    "label_separator",
    "keep_label_case",
    "keep_direction",
    "split_at",
    "seed",
)
FEWEST_IDS = 5


def settled_options(plan: Plan) -> set[str]:
    """Those that a newer graph may repeat, as its description file does, but not change."""
    every = (item for own in plan.every() for item in own.given().items())
    listed = (
        (key, value if isinstance(value, list | tuple) else [value]) for key, value in every if key in SETTLED
    )
    return {f"{flag(key)} {simplified(str(value))}" for key, values in listed for value in values}


class Like:
    """What `--like` names: a graph, or a run, whose `graph` is None if that is gone."""

    def __init__(self, info: GraphInfo, graph: Graph | None, is_run: bool) -> None:
        if (description := description_of(info)) is None:
            raise InputError(
                f"--like needs a graph that was prepared from tables, and {info.name!r} was not."
            )
        self.info, self.graph, self.description = info, graph, description
        self.has_all_nodes = is_run or not description.is_like
        for edges in description.edges.values():
            if description.version == 1 and description.is_like:  # 0.1.0 lost its direction and its roles
                self.graph = edges.src = edges.dst = None

    def settle(self, plan: Plan) -> Plan:
        """The plan, checked against the training graph's. It may name columns that were renamed."""
        nodes, edges, directed = self.description.nodes, self.description.edges, self.info.directed
        if len(nodes) == len(edges) == len(plan.nodes) == len(plan.edges) == 1:  # whatever they are called
            [kind], [relation], [own_nodes], [own_edges] = (
                nodes,
                edges,
                plan.nodes.values(),
                plan.edges.values(),
            )
            plan = Plan(plan.shared, {kind: own_nodes}, {relation: replace(own_edges, from_=kind, to=kind)})
        then = [f"{n} with {'a' if t.id else 'no'} table" for n, t in nodes.items()]
        now = [f"{n} with {'a' if t.table else 'no'} table" for n, t in plan.nodes.items()]
        for names, tables in ((then, edges), (now, plan.edges)):
            names += [f"{name} from {table.from_} to {table.to}" for name, table in tables.items()]
        if set(then) != set(now):
            raise InputError(f"Give a description file with the training graph's types: {quoted(then, 20)}.")
        contradictions = [
            told.split()[0] for told in sorted(settled_options(plan) - set(self.description.told))
        ]
        contradictions += ["--directed"] * (plan.shared.directed and not directed)
        for name, table in edges.items():
            options = plan.completed(plan.edges[name])
            if directed and not table.src and not options.src:
                raise InputError(
                    f"{self.info.name!r} does not record its edges' direction. Give --src and --dst."
                )
            has_direction = directed or self.info.derivation.oriented
            contradictions += ["--src"] * bool(
                has_direction and match_column(options.src or "?", [table.dst or ""])
            )
            roles = ("edge_type", "edge_weight", "edge_time")
            contradictions += [
                flag(role) for role in roles if getattr(options, role) and not getattr(table, role)
            ]
        if contradictions:
            raise InputError(f"{contradictions[0]} is settled by the graph that --like names. Leave it out.")
        return replace(plan, shared=replace(plan.shared, directed=directed)).in_order(next(iter(nodes)))

    def targets(self, source: NodeSource, notes: list[str]) -> list[float]:
        """Read the labels, which are optional, and the roles. Returns the cuts of a split by time."""
        nodes, options, target = source.nodes, source.options, source.table.label
        assert target
        target.unlabelled += [mark for mark in options.unlabelled if mark not in target.unlabelled]
        named, present = (
            nodes.columns(options.label, "--label") if options.label != tuple(target.columns) else [],
            nodes.present(target.columns),
        )
        label = present if set(named) <= set(present) else named
        if label and len(label) != len(target.columns):
            raise InputError(
                f"The training graph's labels are in {quoted(target.columns)}. Give all, or none."
            )
        source.labels, source.label_columns = target.blank(len(nodes.ids)), label
        if label:
            written = target.model_copy(update={"style": options.style.over(target.style)})
            source.labels = read_labels(
                nodes.table.select(label), written, notes, label[0] in options.accept_change
            )
        new = self._new_columns(source)
        known = [column for column in nodes.present(source.table.split) if column in new]
        splits, split, others = read_splits(nodes, new, known, options, notes)
        source.split_columns = [*split, *others]
        rows = self._rows(next(iter(self.description.nodes)), source)
        if target.form == "amounts":
            _judge(
                zip(label, self._changed_amounts(source.labels, rows), strict=False),
                options.accept_change,
                notes,
            )
        source.splits = self._roles(rows, source.labels, splits, notes)
        return self.description.cuts

    def features(
        self, kind: str, source: NodeSource, periods: np.ndarray | None, notes: list[str]
    ) -> list[Encoded]:
        """Columns that training did not have are left out."""
        nodes, options, used = source.nodes, source.options, self._used(source)
        if taken := set(used) & {*source.label_columns, *options.drop}:
            raise InputError(
                f"{quoted(taken)} is a feature of the training graph, so not for --drop or --label."
            )
        if needless := set(options.accept_change) - {*used, *source.label_columns}:
            raise InputError(f"--accept-change names {quoted(needless)}, which the model does not read.")
        if new := self._new_columns(source):
            are_numbered = all(any(map(str.isdecimal, names)) for names in (used, new))
            if are_numbered and self.description.version > 1:
                raise InputError(
                    f"{nodes.name} has more numbered columns than in training, so they may have moved."
                )
            notes.append(f"Left out {len(new)} column(s) that training did not use: {quoted(new, 10)}.")

        columns = apply_columns(
            nodes.table.select(used), source.table.features, options, nodes.styles, periods
        )
        rows, start, changes = self._rows(kind, source), self._first_feature(kind), []
        known = (sample := sample_rows(len(rows)))[rows[sample] >= 0]
        before = as_matrix(self.graph.table)[rows[known]] if self.graph else None
        for column in columns:
            moves, own = np.full(len(sample), np.nan), slice(start, start := start + column.encoder.width)
            if before is not None and len(known):
                distances = dense(abs(column.features[known] - before[:, own]).max(1))
                moves[: len(known)] = distances * (distances > 0.01 * self.info.float16)
            changes.append(
                column.encoder.profile.change(column.sample, len(rows), column.encoder.words, moves)
            )
        _judge(zip(used, changes, strict=True), options.accept_change, notes)
        return columns

    def compare_edges(self, source: EdgeSource, rows: EdgeRows, notes: list[str]) -> None:
        """A day's log is no segment of amounts or categories, so it has no excuse for a change."""
        changes = (
            field.profile.change(sample, rows.ends.shape[1], field.words, np.ones(1))
            for field, sample in zip(source.table.features, rows.samples, strict=True)
        )
        _judge(
            zip((r.name for r in source.readers), changes, strict=True), source.options.accept_change, notes
        )

    def compare_ids(self, sources: Iterable[EdgeSource], notes: list[str]) -> None:
        """Nodes with no features are known by their ids, so new codes lose all that was learnt of them."""
        for source in sources:
            for nodes, column in zip(source.nodes, (source.table.src, source.table.dst), strict=True):
                known = pa.array(self.info.derivation.identities.get(nodes.type, []), pa.large_string())
                if min(len(known), len(nodes.ids)) >= FEWEST_IDS and (rows_of(known, nodes.ids) < 0).all():
                    text = f"it has none of the ids that the model knows, such as {quoted(known[:3])}"
                    change = Change(len(nodes.ids) >= len(known), True, 1, 0, text)
                    _judge([(column or "", change)], source.options.accept_change, notes)

    def _changed_amounts(self, amounts: np.ndarray, rows: np.ndarray) -> Iterator[Change | None]:
        """Of the nodes that had one in training too, since a model may be shown those."""
        if self.graph:
            some = (old := np.flatnonzero(rows >= 0))[sample_rows(len(old))]
            for now, then in zip(amounts[some].T, self.graph.labels[rows[some]].T, strict=True):
                count = int((both := np.isfinite(now + then)).sum())
                profile = Profile.of(then[both], count, None, False) if count else Profile()
                yield profile.change(now[both], count, None, np.ones(1))

    def _used(self, source: NodeSource) -> list[str]:
        return [
            source.nodes.column(e.column, "a feature of the training graph") for e in source.table.features
        ]

    def _new_columns(self, source: NodeSource) -> list[str]:
        settled = [*source.label_columns, *source.split_columns, *source.nodes.present(source.table.drop)]
        return source.spare([*self._used(source), *settled])

    def _rows(self, kind: str, source: NodeSource) -> np.ndarray:
        """Each node's row in the training graph, or -1."""
        if not self.graph:
            return np.full(len(source.nodes.ids), -1)
        return rows_of(source.nodes.ids, node_ids(self.graph, kind if self.info.node_types else None))

    def _first_feature(self, kind: str) -> int:
        widths = [sum(e.width for e in table.features) for table in self.description.nodes.values()]
        widths[0] = widths[0] or STRUCTURAL_FEATURES
        return sum(widths[: list(self.description.nodes).index(kind)])

    def _roles(
        self, rows: np.ndarray, labels: np.ndarray, own: np.ndarray | None, notes: list[str]
    ) -> np.ndarray:
        """Nodes keep their roles, so that none that the model has learnt from is scored as a test node."""
        labelled_nodes = task_class(self.info.task).known
        roles, is_new = np.zeros((1, len(rows)), np.uint8), labelled_nodes(labels)
        if self.graph:
            roles = np.where(is_new & (rows >= 0), self.graph.splits[:, rows], Part.UNUSED)
            is_new &= (rows < 0) | ~labelled_nodes(self.graph.labels)[rows]
        if self.graph and self.has_all_nodes and labelled_nodes(labels).any():
            roles[:, is_new] = Part.TEST
            notes.append(
                f"Nodes keep their roles in training, and {is_new.sum():,} have a new label to test on."
            )
        elif is_new.any():
            notes.append(
                f"The training graph is gone or is another, so {is_new.sum():,} labelled node(s) may have "
                "been trained on, and are not made test nodes. To test on new ones, give --like that graph."
            )
        if own is None:
            return roles
        if len({len(own), len(roles)} - {1}) > 1:
            raise InputError(f"There are {len(own)} splits, and the training graph has {len(roles)}.")
        has_learnt = np.isin(roles, (Part.TRAIN, Part.VALID))
        if kept := np.count_nonzero((has_learnt & (own != roles) & (own != Part.UNUSED)).any(0)):
            notes.append(
                f"{kept:,} training or validation node(s) keep that role, though your split differs."
            )
        return np.where(has_learnt | (own == Part.UNUSED), roles, own)


def _judge(changes: Iterable[tuple[str, Change | None]], accepted: Iterable[str], notes: list[str]) -> None:
    refusals = list[str]()
    for name, change in changes:
        if change:
            is_refused = change.is_gross and name not in accepted
            (refusals if is_refused else notes).append(f"Column {name!r} has changed: {change.text}.")
    if refusals:
        advice = "Check the units and the export. If a column is right, name it with --accept-change."
        raise InputError("\n".join([*refusals[:20], advice]))
