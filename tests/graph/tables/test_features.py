import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from csa_dist import InputError
from tests.graph.tables.examples import notes, typed


def test_columns_of_any_scale_are_standardised(read_columns):
    random = np.random.default_rng(0)
    views = np.minimum(random.lognormal(6, 4, 500), 1e8).astype(int)
    features = read_columns({"age": random.integers(20, 90, 500), "views": views}).features
    assert features.mean(0) == pytest.approx([0, 0], abs=1e-5)
    assert features.std(0) == pytest.approx([1, 1], abs=1e-5)
    assert np.subtract(*np.quantile(features[:, 1], [0.75, 0.25])) > 0.5  # not flattened by the largest


def test_empty_cells_are_imputed_flagged_and_counted(read_columns):
    graph = read_columns({"x": [1, "", 3, "inf"]})
    assert graph.features.tolist() == [[-1, 0], [0, 1], [1, 0], [0, 1]]
    assert "Imputed 2 empty or infinite cell(s) in 'x'." in notes(graph)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.none() | st.floats(), min_size=2, max_size=40))
def test_no_number_reaches_training_unbounded(read, values):
    assert np.abs(read(typed(pa.array(values, pa.float64()))).features).max() <= 10


def test_categories_and_truth_values(read_columns):
    graph = read_columns(
        {"country": ["NA", "de", "DE", "", "NA"], "vip": ["TRUE", "false", "Yes", "no", "1"]}
    )
    assert graph.features.tolist() == [[0, 1, 1], [1, 0, 0], [1, 0, 1], [0, 0, 0], [0, 1, 1]]


def test_the_order_of_columns_changes_nothing(read_columns):
    columns = {"x10": [1, 2, 4], "x2": [5, 3, 0]}
    features = read_columns(columns).features
    assert np.array_equal(features, read_columns(dict(reversed(columns.items()))).features)
    assert features.argmax(0).tolist() == [0, 2]


def test_only_the_commonest_categories_get_a_feature(read_columns):
    graph = read_columns({"city": [f"city{n}" for n in range(150)] * 2 + ["city99"]})
    assert graph.features.shape[1] == 100
    assert graph.features[-1].sum() == 1


def test_categorical_and_drop(read_columns):
    graph = read_columns({"zip": [10115, 501, 10115], "leak": [0, 1, 0]}, categorical=["zip"], drop=["leak"])
    assert graph.features.tolist() == [[1, 0], [0, 1], [1, 0]]


def test_useless_columns_are_left_out_and_structure_stands_in(read_columns):
    graph = read_columns({"name": ["Ann", "Bo", "Cy"], "same": [7, 7, 7], "blank": ["", "", ""]})
    assert "near-unique text: 'name'" in notes(graph)
    assert "one value for all nodes: 'blank', 'same'" in notes(graph)
    assert "from the graph's structure" in notes(graph)


@pytest.mark.parametrize("column", [[{"k": 1}, {"k": 2}], [b"\xff", b"\0"], [[[1]], [[2]]]])
def test_other_types_are_left_out(read, column):
    assert "a type that cannot be a feature: 'x'" in notes(read(typed(column)))


@pytest.mark.parametrize(
    ("labels", "copy"),
    [
        ("pq", [250.5, 0]),
        ("pq", ["no", "yes"]),
        ("pq", ["closed", ""]),
        ("pq", [17, ""]),
        ("pqr", [3, 1, 2]),
        ("pqr", ["x", "y", "z"]),
        ("pq", ["[0.5, 1]", "[2, 1]"]),
    ],
)
def test_a_column_that_copies_the_label_is_refused_by_name(read_columns, labels, copy):
    classes = np.random.default_rng(0).integers(len(labels), size=90)
    columns = {"age": range(90), "outcome": [copy[c] for c in classes], "y": [labels[c] for c in classes]}
    with pytest.raises(InputError, match="--drop 'outcome'"):
        read_columns(columns)
    assert read_columns(columns, drop="outcome").info.num_features == 1
