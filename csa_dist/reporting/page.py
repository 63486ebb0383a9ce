"""A page as plain data, and its HTML. Every text is escaped, and the page may load and run nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from jinja2 import Environment, PackageLoader, StrictUndefined

from csa_dist.version import __version__

MOST_ROWS = 500


@dataclass(frozen=True)
class Chart:
    title: str
    image: str  # a data URL
    wide: bool = False


@dataclass(frozen=True)
class Bar:
    """A table cell with a bar behind its text."""

    text: str
    share: float


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str | Bar]]


@dataclass(frozen=True)
class Section:
    title: str
    note: str = ""
    charts: Sequence[Chart | None] = ()  # None stands for a chart that has no data
    tables: Sequence[Table] = ()
    folded: bool = False

    @property
    def is_empty(self) -> bool:
        return not any(self.charts) and not any(table.rows for table in self.tables)


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    headline: str
    remarks: Sequence[str] = ()
    sections: list[Section] = field(default_factory=list)

    def html(self) -> str:
        environment = Environment(
            loader=PackageLoader("csa_dist.reporting", "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        return environment.get_template("page.html").render(
            page=self, version=__version__, most_rows=MOST_ROWS
        )
