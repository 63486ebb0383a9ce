import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from csa_dist import InputError
from csa_dist.graph import node_ids
from csa_dist.graph.tables import delimited

CLEAN = "id,age,y\na,1.5,p\nb,2,q\nc,40.25,p\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        '\ufeff"id","age","y"\n"a","1.5","p"\n"b",2,q\nc,40.25,p\n',
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("y,", "y"),
        CLEAN.replace("y\n", "y,\n"),
        "Customers, by region\n\n" + CLEAN,
        "Customers,,\nExported,2024,by me\n,,\n" + CLEAN,
        '"Customers\nof 2024",,\n' + CLEAN,
        "# made by a script\n# " + CLEAN + "# the end\n",
        CLEAN.replace("id,age,y", "ID,Age,Y"),
        CLEAN.replace("c,", "id,age,y\nc,"),
        ",id,age,y\n0,a,1.5,p\n1,b,2,q\n2,c,40.25,p\n",
        ",node_id,age,y\n0,a,1.5,p\n1,b,2,q\n2,c,40.25,p\n",
        CLEAN.replace("id,", ","),
        "y,id,age\np,a,1.5\nq,b,2\np,c,40.25\n",
        CLEAN.replace("\n", "\n,").replace("id,", ",name,").rstrip(","),
    ],
)
def test_the_same_graph_as_the_clean_file(read, text):
    graph = read(text.encode())
    assert graph.info.fingerprint == read(CLEAN).info.fingerprint
    assert node_ids(graph).to_pylist() == ["a", "b", "c"]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused_until_it_is_named(read, encoding):
    nodes, edges = (CLEAN + "Zoë,3,q\n").encode(encoding), "Zoë,a\n".encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(nodes, edges)
    assert node_ids(read(nodes, edges, encoding=encoding))[3].as_py() == "Zoë"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "d,1,5,p", "another number of cells: 'd,1,5,p'"),
        (CLEAN + "d,1", "another number of cells: 'd,1'"),
        ("id,age,y / a,1,5,p / b,2,5,q", "another number of cells"),
        (CLEAN + 'd,1,"p\ne,2,q\nf,3,q', "never closed"),
        (CLEAN + "Total,43.75,", "looks like a total"),
        ("id,age,age,y / a,1,2,p", "two columns named 'age'"),
        (CLEAN.replace("y\n", "y\n-,-,-\n"), "a row of units"),
        ("id,age,y", "no rows"),
        ("", "is empty"),
        (b"x" * (5 << 20), "limit"),
        (CLEAN.encode() + b"".join(b"%d,1,p\n" % n for n in range(300)) + b"\xe9,1,p", "--encoding"),
    ],
    ids=lambda value: str(value[-20:]),
)
def test_refuses(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_cells_of_several_lines_and_stray_quotes_across_blocks(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 50)
    for note in ('"two\nlines"', '5" disk'):
        rows = "".join(f"{n},{note},{n % 2}\n" for n in range(40))
        assert read(f"id,note,y\n{rows}", "0,1").labels.tolist() == [0, 1] * 20


names = st.text("ab7ë ,;\t|\"'=<.0", min_size=1, max_size=6).filter(lambda name: name == name.strip())


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(names, min_size=2, max_size=30, unique=True), st.sampled_from(",;\t|"))
def test_any_ids_survive_any_separator_and_block_size(read, monkeypatch, ids, separator):
    def saved(rows):
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows(rows)
        return text.getvalue().encode()

    monkeypatch.setattr(delimited, "BLOCK", 64)
    nodes = saved([("id", "y"), *((name, row % 2) for row, name in enumerate(ids))])
    graph = read(nodes, saved([("src", "dst"), *((ids[0], name) for name in ids[1:])]))
    assert list(map(str, node_ids(graph).to_pylist())) == ids
    assert graph.neighbours[: len(ids) - 1].tolist() == list(range(1, len(ids)))
