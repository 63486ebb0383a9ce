"""One type's node table on its way to features: which columns are labels, splits and times, and the rest."""

from dataclasses import dataclass, field, replace

import numpy as np

from csa_dist.errors import InputError
from csa_dist.graph.classes import classes_in_no_split
from csa_dist.graph.feature_table import Matrix
from csa_dist.graph.leaks import refuse_copies
from csa_dist.graph.tables.cells import Style, is_text
from csa_dist.graph.tables.description import NodeTable
from csa_dist.graph.tables.features import Encoded, fit_columns, join_features
from csa_dist.graph.tables.labels import fit_labels, read_labels
from csa_dist.graph.tables.nodes import Nodes
from csa_dist.graph.tables.options import TableOptions
from csa_dist.graph.tables.times import Times, periods_of
from csa_dist.graph.tables.user_splits import read_splits
from csa_dist.quoting import quoted
from csa_dist.tasks import task_class


@dataclass
class NodeSource:
    nodes: Nodes
    options: TableOptions
    table: NodeTable
    """What is known of it so far."""
    times: Times | None = None
    feature_columns: list[str] = field(default_factory=list)
    label_columns: list[str] = field(default_factory=list)
    split_columns: list[str] = field(default_factory=list)
    features: Matrix | None = None
    labels: np.ndarray | None = None
    splits: np.ndarray | None = None

    def find_times(self, may_be_numbers: bool) -> None:
        """In the column that --split names or, in a newer table, that it named in training."""
        named, before = self.nodes.columns(self.options.split, "--split"), self.table.time
        if len(columns := named or self.nodes.present([before] if before else [])) == 1:
            style = self.options.style.over(self.table.time_style)
            self.times = Times.read(self.nodes, columns[0], style, may_be_numbers or style.is_date is False)
        if self.times:
            self.options = replace(self.options, split=())
            self.table.time, self.table.time_style = self.times.column, self.times.style

    def fit_targets(self, has_snapshots: bool, notes: list[str]) -> list[float]:
        """Read the labels and the splits. Returns the cuts, if the split is by time."""
        nodes, options, cuts = self.nodes, self.options, list[float]()
        written = nodes.table.select(nodes.columns(options.label, "--label"))
        rest = self.spare(written.column_names)
        spare = [column for column in rest if column not in (*options.categorical, *options.text)]
        self.splits, self.table.split, others = read_splits(
            nodes, spare, None if self.times else [], options, notes
        )
        self.take_features([column for column in rest if column not in (*self.table.split, *others)])
        style, said = options.style.over(nodes.styles[written.column_names[0]]), list[str]()
        labels = read_labels(written, target := fit_labels(written, options, style, said), said)
        if self.times:
            if options.seed is not None:
                raise InputError("--seed draws a split, and the tables give one. Leave it out.")
            is_labelled = task_class(target.task).known(labels)
            periods = periods_of(self.times.values, cuts := self.times.cuts(is_labelled, options, notes))
            self.splits = np.where(is_labelled, periods + 1, 0)[None]
            if has_snapshots:  # a class that only comes later would widen the model
                options = replace(
                    options, task="regression" if target.form == "amounts" else "classification"
                )
                target = fit_labels(
                    written.filter(periods == 0), options, target.style.over(style), said := []
                )
                labels = read_labels(written, target, said, is_accepted=True)
        elif options.split_at:
            raise InputError("--split-at needs --split with a column of dates or times.")
        notes += said
        if self.splits is not None and (
            marks := [target.classes[c] for c in classes_in_no_split(labels, self.splits)]
        ):
            notes.append(f"Took {quoted(marks)} for no label: it is in no split.")
            target = fit_labels(
                written, replace(options, unlabelled=[*options.unlabelled, *marks]), style, []
            )
            labels = read_labels(written, target, [])
        self.table.label, self.labels = target, labels
        return cuts

    def take_features(self, columns: list[str] | None = None) -> None:
        self.feature_columns = self.spare([]) if columns is None else columns
        for option in ("categorical", "text"):
            if taken := [
                column for column in getattr(self.options, option) if column not in self.feature_columns
            ]:
                raise InputError(
                    f"--{option} names {quoted(taken)}, which --label, --drop or --split names too."
                )

    def fit_features(self, periods: np.ndarray | None, notes: list[str]) -> list[Encoded]:
        columns = fit_columns(
            self.nodes.table.select(self.feature_columns), self.options, self.nodes.styles, periods, notes
        )
        self._refuse_telling_gaps([column for column in columns if column.encoder.words is not None])
        used = [*(self.table.label.columns if self.table.label else ()), *self.table.split]
        self.table.drop = self.nodes.without([*used, *(column.encoder.column for column in columns)])
        return columns

    def _refuse_telling_gaps(self, columns: list[Encoded]) -> None:
        """Words that only one class has, such as the reason for a ban. Numbers have a feature for this."""
        if columns and self.labels is not None and self.table.label:
            names = [column.encoder.column for column in columns]
            filled = np.stack([np.ravel(column.features.sum(1)) > 0 for column in columns], 1)
            used = task_class(self.table.label.task).known(self.labels)
            used &= True if self.splits is None else self.splits.any(0)
            refuse_copies(filled.astype(np.float32), self.labels, np.flatnonzero(used), names)

    def keep_features(self, columns: list[Encoded], notes: list[str]) -> None:
        """The table and the columns are each as large as the features, and the edges need their room."""
        self.table.features = [column.encoder for column in columns]
        self.nodes = replace(self.nodes, table=self.nodes.table.schema.empty_table())
        self.features = join_features(columns, notes)

    def written_styles(self) -> list[Style]:
        """Of the numbers and dates that came as text."""
        table, label = self.table, self.table.label
        styles = {encoder.column: encoder.style for encoder in table.features if encoder.kind == "number"}
        styles |= {table.time: table.time_style} if table.time else {}
        styles |= dict.fromkeys(label.columns, label.style) if label and label.form == "amounts" else {}
        written = [name for name in self.nodes.names if is_text(self.nodes.table[name].type)]
        return [style for name, style in styles.items() if set(self.nodes.present([name])) & set(written)]

    def spare(self, taken: list[str]) -> list[str]:
        return self.nodes.without([*taken, *self.options.drop, *([self.times.column] if self.times else [])])
