"""Markdown tables, and their places in the manual."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

MARKED = re.compile(r"<!-- (\S+) -->.*?<!-- end -->", re.DOTALL)


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def refresh(page: Path, tables: Mapping[str, str]) -> None:
    """Put each table between the page's `<!-- NAME -->` and the next `<!-- end -->`."""
    text = MARKED.sub(lambda m: f"<!-- {m[1]} -->\n\n{tables[m[1]]}\n\n<!-- end -->", page.read_text("utf-8"))
    page.write_text(text, "utf-8")
