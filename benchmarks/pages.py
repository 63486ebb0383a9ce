"""Markdown tables, and their places in the manual."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

MARKED = re.compile(r"<!-- (\S+) -->.*?<!-- end -->", re.DOTALL)


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def refresh(page: Path, tables: Mapping[str, str]) -> None:
    """Put each table between the page's `<!-- NAME -->` and the next `<!-- end -->`."""

    def filled(place: re.Match[str]) -> str:
        return (
            f"<!-- {place[1]} -->\n\n{tables[place[1]]}\n\n<!-- end -->" if place[1] in tables else place[0]
        )

    text = MARKED.sub(filled, page.read_text("utf-8"))
    page.write_text(text, "utf-8")
