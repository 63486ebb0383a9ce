import itertools

import pytest

import csa_dist
from csa_dist.graph import node_ids, open_graph
from tests.graph.tables.examples import CSV


@pytest.fixture
def read(tmp_path):
    """Read two tables. Text is written to a file first, with ` / ` between its lines.

    `read.last` is where the latest graph lies.
    """

    numbers = itertools.count()

    def saved(table, name):
        if isinstance(table, list):
            return [saved(one, f"{n}{name}") for n, one in enumerate(table)]
        if not isinstance(table, str | bytes) or "://" in str(table):
            return table
        content = table if isinstance(table, bytes) else (table.replace(" / ", "\n") + "\n").encode()
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    def read(nodes, edges="src,dst / a,b", **options):
        options.setdefault("label", [] if "like" in options else ["y"])
        options["splits"] = saved(options.get("splits", []), "split.csv")
        tables = {"nodes": saved(nodes, "nodes.csv"), "edges": saved(edges, "edges.csv")}
        read.last = csa_dist.prepare(**tables, **options, out=tmp_path / f"g{next(numbers)}", quiet=True)
        return open_graph(read.last)

    return read


@pytest.fixture
def read_columns(read):
    """Read nodes a, b, c... from columns of text, saved with tabs. The labels alternate unless given."""

    def read_columns(columns, separator="\t", **options):
        count = len(next(iter(columns.values())))
        columns = {
            "id": ["a", "b", *map("n{}".format, range(2, count))],
            "y": ("01" * count)[:count],
        } | columns
        rows = [columns, *zip(*columns.values(), strict=True)]
        return read("\n".join(separator.join(map(str, row)) for row in rows).encode(), **options)

    return read_columns


@pytest.fixture
def assert_clean(read):
    def check(nodes, edges="src,dst / a,b"):
        graph = read(nodes, edges)
        assert graph.info.fingerprint == read(CSV).info.fingerprint
        assert node_ids(graph).to_pylist() == ["a", "b", "c"]

    return check
