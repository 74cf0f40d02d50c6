"""Numbers that are shown together have enough digits to differ."""

import html
import re
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldstack.errors import InvalidInput
from foldstack.evaluation.figures import alike, figures, percents, with_interval, with_their_gap
from foldstack.evaluation.page import render
from foldstack.schemas.reports import Report
from tests.support.samples import member, rare, train

LOGISTIC = {"members": [member("logistic_regression")]}
NUMBERS = st.floats(-1e7, 1e7).map(lambda value: round(value, 6))


def number(text):
    return Decimal(text.replace(",", "").rstrip("%"))


def table_of(page, name):
    """Return the cells of each row of one of the page's tables, with the headings first."""
    table = re.search(f'<table class="folding {name}">(.*?)</table>', page, re.DOTALL)[1]
    return [
        [html.unescape(cell) for cell in re.findall("<t[hd](?: [^>]*)?>([^<]*)", row)]
        for row in table.split("</tr>")[:-1]
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((1013.22, 1013.12, 1013.31), "1,013.22 (1,013.12 to 1,013.31)"),
        ((251_300.4, 198_000.2, 310_000.9), "251,300 (198,000 to 310,001)"),
        ((0.41234, 0.35, 0.5), "0.4123 (0.3500 to 0.5000)"),
        ((0.999991, 0.99998, 1), "0.999991 (0.999980 to 1.000000)"),
        ((2.0002e-7, 2.0001e-7, 2.0003e-7), "2.0002e-07 (2.0001e-07 to 2.0003e-07)"),
        ((0.3, 0.1 + 0.2, 0.3), "0.3000 (0.3000 to 0.3000)"),
        ((-4.4e-16, -0.5, 0.25), "0.0000 (-0.5000 to 0.2500)"),
        ((12.345678, None, None), "12.35"),
    ],
)
def test_a_value_differs_from_the_ends_of_its_interval(values, expected):
    assert with_interval(*values) == expected


@given(st.lists(st.floats(0, 100).map(lambda value: round(value, 6)), unique=True))
def test_different_numbers_never_read_alike(values):
    assert len(set(figures(*values))) == len(values)


def test_a_small_share_is_not_none_and_a_large_one_not_all():
    assert percents(0.0001, 0.00013, 0.5) == ["0.010%", "0.013%", "50.000%"]
    assert percents(0.99996) == ["99.996%"]
    assert percents(0, 0.25, 1, decimals=0) == ["0%", "25%", "100%"]


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        ((0.4, 10.6), ("0.400", "10.600", "10.200")),
        ((0.004, 11.2), ("0.00400", "11.20000", "11.19600")),
        ((1013.22, 1013.31), ("1,013.220", "1,013.310", "0.090")),
        ((0.45004, 0.46236), ("0.4500", "0.4624", "0.0124")),
    ],
)
def test_a_gap_is_written_with_the_digits_of_its_two_numbers(pair, expected):
    assert with_their_gap(*pair) == expected


@given(st.lists(NUMBERS, min_size=2, max_size=2, unique=True))
def test_a_gap_is_the_difference_of_the_numbers_as_they_are_written(pair):
    first, second, gap = map(number, with_their_gap(*pair))
    assert abs(first - second) == gap > 0


@pytest.fixture(scope="module")
def weighted():
    return train(rare(1000, 0.2).assign(w=250), weight_column="w", recipe=LOGISTIC)


def test_a_rare_classes_thresholds_and_shares_differ_in_the_report(weighted):
    report = Report.model_validate(weighted.report.model_dump())
    lines = report.entries[0].threshold_table
    for at, line in enumerate(lines):
        line.threshold, line.share = 0.00029 - at * 1e-5, (at + 1) * 2e-5
    _, *rows = table_of(render(report), "thresholds")
    assert [float(row[0]) for row in rows] == pytest.approx([each.threshold for each in lines])
    shares = [float(number(row[1])) / 100 for row in rows]
    assert shares == pytest.approx([each.share for each in lines])


def test_sums_of_weights_are_not_shown_as_rows(weighted):
    new = rare(400, 0.2, seed=1)
    page = weighted.evaluate(new.assign(w=250)).to_html()
    headings, *rows = table_of(page, "thresholds")
    assert ["sum of weights" in each for each in headings[:6]] == [False] * 2 + [True] * 3 + [False]
    assert {number(row[2]) + number(row[4]) for row in rows} == {250 * np.sum(new.y == "yes")}
    assert "sums of <b>w</b>, not numbers of rows" in page
    assert "sum of weights" not in weighted.evaluate(new).to_html()


@pytest.mark.parametrize("cost", [-1, 0])
def test_a_cost_must_be_above_zero(cost):
    decision = {"false_positive_cost": cost, "false_negative_cost": 5}
    with pytest.raises(InvalidInput) as refusal:
        train(rare(200, 0.3), decision=decision)
    assert list(refusal.value.fields) == ["/decision/false_positive_cost"]


def test_the_parts_of_a_sum_share_the_decimals_of_the_largest():
    assert alike([0.2429, -6.2e-06]) == ["0.2429", "0.0000"]
    assert alike([0.0000312, -0.0000004]) == ["0.0000312", "-0.0000004"]
