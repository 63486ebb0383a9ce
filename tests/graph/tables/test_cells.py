import datetime

import numpy as np
import pyarrow as pa
import pytest

from csa_dist import InputError
from csa_dist.graph.tables.cells import Style, to_numbers
from csa_dist.graph.tables.description import description_of, tables_difference


@pytest.mark.parametrize(
    "written",
    [
        ["1,234.5", "-2", "0.25", "NA"],
        ["1.234,5", "-2", "0,25", "#N/A"],
        ["1 234,5", "\u22122", ",25", "-"],
        ["$1,234.50", "($2.00)", "$0.25", "null"],
        ["1.234,50 €", "-2,00 €", "0,25 €", "?"],
        ["1234.5", "2-", "0.25", "n/a"],
        ["123450%", "-200%", "25%", "inf"],
        ["1.2345E+03", "-2.", "+.25", "NaN"],
    ],
)
def test_numbers_as_spreadsheets_write_them(read_columns, written):
    graph, clean = read_columns({"x": written}), read_columns({"x": [1234.5, -2, 0.25, ""]})
    assert tables_difference(clean.info, graph.info) is None
    assert np.array_equal(graph.features, clean.features)


@pytest.mark.parametrize(("value", "separator", "grouping"), [("1,234", "\t", "."), ("1.234", ";", ",")])
def test_an_ambiguous_mark_is_settled_by_an_option_or_another_column(
    read_columns, value, separator, grouping
):
    def mean(columns=None, **options):
        graph = read_columns({"x": [value, "0"]} | (columns or {}), separator, **options)
        return description_of(graph.info).labelled.features[0].mean

    with pytest.raises(InputError, match=f"(?s)'{value}' in data row 1 is ambiguous.*--decimal"):
        mean()
    assert mean(decimal=grouping) == mean({"z": [f"0{grouping}5", "1"]}) == 617
    assert mean(decimal=value[1]) == mean({"z": [f"0{value[1]}5", "1"]}) == 0.617


@pytest.mark.parametrize(
    "form",
    [
        *(
            "%Y-%m-%d",
            "%Y-%m-%dT%H:%M:%SZ",
            "%d.%m.%Y",
            "%m/%d/%Y %H:%M",
            "%d-%b-%y",
            "%B %d, %Y",
            "%Y/%m/%d",
        ),
        *("%Y-%m-%d %H:%M:%S UTC", "%Y/%m/%d %H:%M:%S.%f", "%m/%d/%Y, %I:%M:%S %p"),
    ],
)
def test_dates_in_any_unambiguous_spelling(read, read_columns, form):
    days = [datetime.date(2024, 1, 31), datetime.date(2021, 6, 2), datetime.date(2022, 3, 4)]
    typed = read(pa.table({"id": list("abc"), "x": days, "y": [0, 1, 0]}))
    assert (
        read_columns({"x": [day.strftime(form) for day in days]}).info.fingerprint == typed.info.fingerprint
    )
    assert np.argsort(typed.features[:, 0]).tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("written", "order", "meant"),
    [
        ("2024-09", None, "2024-09-01"),
        ("2024-09-27 04:00:00 +0130", None, "2024-09-27 02:30"),
        ("27/09/2024 04:00:00 -01:00", None, "2024-09-27 05:00"),
        ("9/10/24", "mdy", "2024-09-10"),
        ("9/10/24", "dmy", "2024-10-09"),
    ],
)
def test_months_zones_and_short_years(written, order, meant):
    seconds, style = to_numbers(pa.array([written, None], pa.large_string()), "x", Style(date_order=order))
    assert style.is_date and np.datetime64(int(seconds[0]), "s") == np.datetime64(meant)
    assert np.isnan(seconds[1])


def test_an_ambiguous_date_is_settled_by_an_option(read_columns):
    days = {"x": ["01/02/2024", "02/01/2024"]}
    assert read_columns(days, date_order="dmy").features.tolist() == [[1], [-1]]
    assert read_columns(days, date_order="mdy").features.tolist() == [[-1], [1]]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (["01/02/2024", "03/04/2024"], "ambiguous.*--date-order"),
        (["09/27/24", "09/28/24"], "(?s)ambiguous.*--date-order"),
        (["$1.50", "2", "\u00a5300"], "mixes the currencies"),
        (["1", "2", "3", "4O"], "'4O' in data row 4"),
        (["1.5", "2.5", "3.5", "4,5"], "'4,5' in data row 4"),
        (["1.5", "2.5", "3,5", "4,5"], "in one style"),
        (["[1, 2]", "[3]"], "data row 2 has 1"),
        (["[1 ... 2]", "[3 ... 4]"], "cut short"),
    ],
)
def test_refuses(read_columns, written, message):
    with pytest.raises(InputError, match=message):
        read_columns({"x": written})
