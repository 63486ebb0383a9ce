"""What a user can say about their tables. docs/tables.md explains each option."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from csa_dist.errors import InputError
from csa_dist.graph.tables.cells import DATE_ORDERS, Style


@dataclass(frozen=True)
class TableOptions:
    label: Sequence[str] = ()
    id: str | None = None
    src: str | None = None
    dst: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    directed: bool = False
    edge_type: str | None = None
    edge_weight: str | None = None
    drop_unknown_edges: bool = False
    unlabelled: Sequence[str] = ()
    positive: str | None = None
    label_separator: str | None = None
    keep_label_case: bool = False
    split: Sequence[str] = ()
    splits: Sequence[Any] = ()
    seed: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    accept_change: Sequence[str] = ()

    def __post_init__(self) -> None:
        for is_wrong, problem in (
            (self.decimal not in (None, ".", ","), f"--decimal is . or , and not {self.decimal!r}."),
            (
                self.date_order not in (None, *DATE_ORDERS),
                f"--date-order is dmy or mdy, not {self.date_order!r}.",
            ),
            ((self.seed or 0) < 0, "--seed cannot be negative."),
            (bool(self.src) != bool(self.dst), "Give both --src and --dst, or neither."),
            (self.split and self.splits, "Give --split for columns of the node table or --splits, not both."),
        ):
            if is_wrong:
                raise InputError(problem)
        try:
            object.__setattr__(self, "encoding", self.encoding and codecs.lookup(self.encoding).name)
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"There is no encoding {self.encoding!r}. Try utf-8, utf-16 or cp1252."
            ) from None

    @property
    def style(self) -> Style:
        return Style(decimal=self.decimal, date_order=self.date_order)
