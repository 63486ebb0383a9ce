"""Reading newer tables as a training graph's were read."""

from dataclasses import replace

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.graph import Graph, GraphInfo, Part
from csa_dist.graph.ids import node_ids, rows_of
from csa_dist.graph.tables.description import EDGE, NodeTable, description_of
from csa_dist.graph.tables.drift import sample_rows
from csa_dist.graph.tables.features import Encoded, apply_columns
from csa_dist.graph.tables.labels import read_labels
from csa_dist.graph.tables.names import match_column
from csa_dist.graph.tables.nodes import Nodes
from csa_dist.graph.tables.options import TableOptions
from csa_dist.graph.tables.user_splits import read_splits
from csa_dist.quoting import quoted
from csa_dist.tasks import task_class

SETTLED = ("categorical", "positive", "label_separator", "keep_label_case")
Reading = tuple[NodeTable, list[Encoded], np.ndarray, np.ndarray | None]
"""A node table's description, its feature columns, its labels and its splits."""


class Like:
    """What `--like` names: a graph, or a run, whose `graph` is None if that is gone."""

    def __init__(self, info: GraphInfo, graph: Graph | None, is_run: bool) -> None:
        if (description := description_of(info)) is None:
            raise InputError(
                f"--like needs a graph that was prepared from tables, and {info.name!r} was not."
            )
        self.info, self.graph, self.description = info, graph, description
        self.nodes, self.edges = description.labelled, description.edges[EDGE]
        self.has_all_nodes = is_run or not description.is_like
        if description.version == 1 and description.is_like:  # 0.1.0 lost its direction and its roles
            self.graph = self.edges.src = self.edges.dst = None

    def settle(self, options: TableOptions) -> TableOptions:
        """The options, completed from the training graph's. They may name columns that were renamed."""
        directed, edges = self.info.directed, self.edges
        if directed and not edges.src and not options.src:
            raise InputError(
                f"{self.info.name!r} does not record its edges' direction. Give --src and --dst."
            )
        contradicts = {
            **{name: getattr(options, name) for name in SETTLED},
            "seed": options.seed is not None,
            "directed": options.directed and not directed,
            "src": directed and options.src and match_column(options.src, [edges.dst or ""]),
            "edge_type": options.edge_type and not edges.edge_type,
            "edge_weight": options.edge_weight and not edges.edge_weight,
        }
        for name in filter(contradicts.get, contradicts):
            raise InputError(
                f"--{name.replace('_', '-')} is settled by the graph that --like names. Leave it out."
            )
        encoding = options.encoding or self.description.encoding
        return replace(options, id=options.id or self.nodes.id, directed=directed, encoding=encoding)

    def apply(self, nodes: Nodes, options: TableOptions, notes: list[str]) -> Reading:
        """Labels are optional. Columns that training did not have are left out, unless they are a split."""
        target, encoders = self.description.target, self.nodes.features
        target.unlabelled += options.unlabelled
        named, present = nodes.columns(options.label, "--label"), nodes.present(target.columns)
        label = present if set(named) <= set(present) else named
        if label and len(label) != len(target.columns):
            raise InputError(
                f"The training graph's labels are in {quoted(target.columns)}. Give all, or none."
            )
        accepted = nodes.columns(options.accept_change, "--accept-change")
        labels = target.blank(len(nodes.ids))
        if label:
            labels = read_labels(nodes.table.select(label), target, notes, label[0] in accepted)

        used = [nodes.column(encoder.column, "a feature of the training graph") for encoder in encoders]
        dropped = nodes.columns(options.drop, "--drop")
        if taken := set(used) & {*label, *dropped}:
            raise InputError(
                f"{quoted(taken)} is a feature of the training graph, so not for --drop or --label."
            )
        if needless := set(accepted) - {*used, *label}:
            raise InputError(f"--accept-change names {quoted(needless)}, which the model does not read.")
        new = nodes.without([*used, *label, *dropped, *nodes.present(self.nodes.drop)])
        known = [column for column in nodes.present(self.nodes.split) if column in new]
        splits, split, others = read_splits(nodes, new, known, options, notes)
        if new := [column for column in new if column not in (*split, *others)]:
            are_numbered = all(any(map(str.isdecimal, names)) for names in (used, new))
            if are_numbered and self.description.version > 1:
                raise InputError(
                    f"{nodes.name} has more numbered columns than in training, so they may have moved."
                )
            notes.append(f"Left out {len(new)} column(s) that training did not use: {quoted(new, 10)}.")

        styles = [
            options.style.over(e.style.over(nodes.styles[c])) for e, c in zip(encoders, used, strict=True)
        ]
        columns = apply_columns(nodes.table.select(used), encoders, styles)
        rows = rows_of(nodes.ids, node_ids(self.graph)) if self.graph else np.full(len(nodes.ids), -1)
        self._compare(dict(zip(used, columns, strict=True)), rows, accepted, notes)
        described = self.nodes.model_copy(update={"id": nodes.id_column})
        return described, columns, labels, self._roles(rows, labels, splits, notes)

    def _compare(
        self, columns: dict[str, Encoded], rows: np.ndarray, accepted: list[str], notes: list[str]
    ) -> None:
        """`rows` are the nodes' rows in the training graph, or -1."""
        sample, start, refusals = sample_rows(len(rows)), 0, list[str]()
        known = sample[rows[sample] >= 0]
        for name, column in columns.items():
            moves = np.full(len(sample), np.nan)
            if self.graph:
                before = self.graph.features[rows[known], start : (start := start + column.encoder.width)]
                moves[: len(known)] = abs(column.features[known] - before).max(1)
            if change := column.encoder.profile.change(column.sample, len(rows), column.words, moves):
                is_refused = change.is_gross and name not in accepted
                (refusals if is_refused else notes).append(f"Column {name!r} has changed: {change.text}.")
        if refusals:
            advice = "Check the units and the export. If a column is right, name it with --accept-change."
            raise InputError("\n".join([*refusals[:20], advice]))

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
