"""What a user can say about their tables. docs/tables.md explains each option."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from csa_dist.storage import Location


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
    splits: Sequence[Location | Any] = ()
    seed: int = 0
    decimal: str | None = None
    encoding: str = "utf-8"
    like: Location | None = None
