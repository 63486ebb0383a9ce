import pytest

from csa_dist.graph.tables import TableOptions, read_tables


@pytest.fixture
def read(tmp_path):
    """Read two tables. Text is written to a file first, with ` / ` between its lines."""

    def saved(table, name):
        if not isinstance(table, str | bytes) or "://" in str(table):
            return table
        content = table if isinstance(table, bytes) else (table.replace(" / ", "\n") + "\n").encode()
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    def read(nodes, edges="src,dst / a,b", **options):
        options.setdefault("label", [] if "like" in options else ["y"])
        options["splits"] = [saved(one, f"split{n}.csv") for n, one in enumerate(options.get("splits", []))]
        return read_tables(saved(nodes, "nodes.csv"), saved(edges, "edges.csv"), TableOptions(**options))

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
