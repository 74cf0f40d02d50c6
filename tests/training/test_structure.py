"""Finding a table's clock and its key, with no model trained."""

import numpy as np
import pandas as pd
import pytest

from foldstack.evaluation.dataset.roles import assign_roles
from foldstack.schemas.jobs import TrainRequest
from foldstack.settings import Settings
from foldstack.training.rows import studied_rows
from tests.support.samples import as_csv, read
from tests.support.structured import SORTS, str_of, structured

COUNT = 2400
RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.normal(size=(2, COUNT))
DAY = np.arange(COUNT) // 4
WANDERING = RANDOM.normal(0, 0.2, COUNT).cumsum()[DAY]
AGE, UNIT = RANDOM.integers(18, 80, COUNT), RANDOM.integers(40, size=COUNT)
EFFECT = RANDOM.normal(0, 2, 40)[UNIT]
BORN = np.datetime64("2024-01-01") - 365 * AGE - RANDOM.integers(365, size=COUNT)


def studied(frame, **request):
    request = TrainRequest(target="y", **request)
    with read(as_csv(frame)) as table:
        return studied_rows(table, assign_roles(table, request, Settings())[0], request)


def found(frame, **request):
    validation = studied(frame, **request)[0].validation
    return validation.time_column, validation.group_column


def table(effect, **columns):
    return pd.DataFrame({"x": X, **columns, "y": X + effect + NOISE})


@pytest.mark.parametrize("sort", SORTS)
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_shuffled_rows_and_meaningless_names_hide_nothing(sort, task):
    made = structured(sort, 1, 3000, task)
    assert found(made.train) == (made.clock, made.key)


@pytest.mark.parametrize(
    "column",
    [
        {"c": str_of(DAY)},
        {"c": DAY},
        {"timestamp": 1_600_000_000 + 86_400 * DAY + RANDOM.integers(86_400, size=COUNT)},
        {"orderDate": np.char.replace(str_of(DAY), "-", "")},
        {"year": 2012 + DAY // 60},
        {"c": np.char.replace(str_of(DAY).astype("U7"), "-", "")},
        {"sale_date": str_of(DAY * 13 - RANDOM.integers(13, size=COUNT))},
        {"c": np.where(np.arange(COUNT) % 50, str_of(DAY), "")},
    ],
)
def test_a_clock_is_found_however_it_is_written(column):
    assert found(table(WANDERING, **column).sample(frac=1, random_state=0)) == (*column, None)


@pytest.mark.parametrize("month", ["%m", "%B"])
def test_a_year_and_its_month_are_one_clock(month):
    days = pd.to_datetime(str_of(DAY))
    frame = table(WANDERING, orderYear=days.year, order_month=days.strftime(month))
    roles, rows, _ = studied(frame.sample(frac=1, random_state=0).sort_values("x"))
    assert roles.validation.time_column == "orderYear"
    expected = (days.year + (days.month - 1) / 12)[np.argsort(X)]
    np.testing.assert_allclose(rows.times, expected)


def test_of_two_dates_the_clock_is_that_of_the_rows_themselves():
    joined = str_of(DAY - RANDOM.integers(900, size=COUNT))
    frame = table(WANDERING, a=joined, b=str_of(DAY)).sample(frac=1, random_state=0)
    assert found(frame) == ("b", None)


@pytest.mark.parametrize(
    "frame",
    [
        table(AGE / 10, c=BORN.astype(str)),
        table(DAY / 100, date_of_birth=str_of(DAY)),
        table(AGE / 10, c=AGE),
        table(np.sin(np.arange(COUNT) % 24 / 4), hour=np.arange(COUNT) % 24),
        table(0, date=str_of(DAY), customer_id=UNIT),
        table(EFFECT, state=[chr(65 + each % 26) + chr(65 + each // 26) for each in UNIT]),
        table(EFFECT, region=[f"r{each}" for each in UNIT]),
        pd.DataFrame({"x": X, "number": np.arange(COUNT), "y": np.arange(COUNT) // 800}),
    ],
    ids=["birth", "child", "age", "hour", "idle", "state", "region", "sorted"],
)
def test_ordinary_columns_are_neither(frame):
    assert found(frame) == (None, None)


@pytest.mark.parametrize(
    "columns",
    [
        {"customerId": UNIT},
        {"c": [f"H{1000 + 37 * each}" for each in UNIT]},
        {"c": UNIT, "height": np.sin(UNIT).round(3)},
    ],
)
def test_a_few_dozen_groups_are_a_key_by_their_name_their_look_or_what_they_fix(columns):
    assert found(table(EFFECT, **columns)) == (None, next(iter(columns)))


def test_the_request_wins_over_a_guess():
    frame = table(WANDERING + EFFECT, date=str_of(DAY), shop=UNIT, week=DAY // 7)
    assert found(frame) == found(frame, ignore=["date", "shop"]) == ("date", "shop")
    assert found(frame, time_column="week") == ("week", "shop")
    assert found(frame, validation="random") == (None, None)
    assert found(frame, validation="random", group_column="shop") == (None, "shop")
    assert found(frame, recipe={"preset": "nair2022"}) == (None, None)
    validation = studied(frame)[0].validation
    assert validation.inferred
    how, evidence, *remedies = validation.reason.split(". ")
    assert all(each in how for each in ("'date'", "'shop'"))
    assert "`" not in how + evidence
    assert "`validation`" in remedies[0]


def test_a_date_is_one_group_however_it_is_written():
    days = pd.to_datetime(str_of(DAY))
    written = np.where(np.arange(COUNT) % 2, days.strftime("%Y-%m-%d"), days.strftime("%d %b %Y"))
    groups = studied(table(0, day=written), group_column="day")[1].groups
    assert len(set(groups)) == len(set(zip(groups, DAY, strict=True))) == DAY.max() + 1


def leaks(frame):
    return [each.message for each in studied(frame)[2] if each.code == "possible_leak"]


@pytest.mark.parametrize("seed", range(17))
def test_a_column_that_is_filled_only_for_one_class_is_always_found(seed):
    random = np.random.default_rng(seed)
    left = random.random(300) < random.uniform(0.05, 0.5)
    filled = [str_of(random.integers(700, size=300)), random.normal(size=300)][seed % 2]
    frame = pd.DataFrame({"x": X[:300], "cancel_date": pd.Series(filled).where(left), "y": left})
    assert "'cancel_date'" in leaks(frame)[0]


@pytest.mark.parametrize("formula", ["net + tax", "net - 2 * tax", "net * tax", "net / tax * 99"])
def test_columns_that_make_up_the_target_are_found(formula):
    frame = pd.DataFrame({"x": X, "net": 50 + 9 * NOISE, "tax": AGE / 4}).round(2)
    (message,) = leaks(frame.assign(y=frame.eval(formula).round(2)))
    assert "'net', 'tax'" in message
    assert not leaks(frame.assign(y=frame.eval(formula) * (1 + X[::-1] / 5)))
