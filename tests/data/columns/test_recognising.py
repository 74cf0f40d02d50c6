"""What a column is taken to hold, and what its cells then mean."""

import uuid

import numpy as np
import pandas as pd
import pytest

from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.profiling import profile
from foldstack.data.columns.table_encoding import encode_table
from tests.support.samples import as_csv, kinds, read, reviews, train, warned, words

RANDOM = np.random.default_rng(0)
COUNT = 300
MOMENTS = pd.date_range("2022-01-13 09:15:20", periods=COUNT, freq="79h")
TICKED = [
    list(RANDOM.permutation(["bus", "bike", "car", "tram", "on foot"])[: 1 + n % 4])
    for n in range(COUNT)
]
NAMES = words(RANDOM, 40)


def described(cells, asked=None):
    """The column, and its encoded cells."""
    with read(as_csv(pd.DataFrame({"x": cells, "n": range(len(cells))})), header_row=1) as table:
        result = profile("x", table.cells("x"), asked)
        used = result.column.kind != "ignored"
        return result, encode_table(Encoder([result.column]), table)[1].matrix if used else None


def picked(values):
    return [values[at] for at in RANDOM.integers(0, len(values), COUNT)]


@pytest.mark.parametrize(
    ("expected", "cells"),
    [
        ("text", reviews(COUNT).review),
        ("text", reviews(COUNT, vocabulary=[chr(0x4E00 + n) for n in range(200)], space="").review),
        ("text", reviews(COUNT, vocabulary=[chr(0xE01 + n) for n in range(40)], space="").review),
        ("text", [f"{a} {b} II" for a, b in zip(picked(NAMES), picked(NAMES[:9]), strict=True)]),
        ("category", picked(["strongly agree", "neither agree nor disagree", "do not agree"])),
        ("category", picked(NAMES)),
        (
            "category",
            [
                f"{town}, {land}"
                for town, land in picked(list(zip(NAMES, "ABCD" * 3, strict=False)))
            ],
        ),
        ("category", picked(["[0, 10)", "[10, 20)", "[20, 30)"])),
        ("category", picked([f"{n}{letter}" for n in range(9) for letter in "ABC"])),
        ("category", picked([f"Room {n}" for n in range(20)])),
        ("ignored", [str(uuid.UUID(bytes=RANDOM.bytes(16))) for _ in range(COUNT)]),
        ("ignored", [f"ORD-2023-{n:05}" for n in range(COUNT)]),
        ("ignored", [f"{name}@example.org" for name in words(RANDOM, COUNT)]),
        ("list", [";".join(items) for items in TICKED]),
        ("list", [", ".join(items) for items in TICKED]),
        ("list", ["|".join(items) for items in TICKED]),
        ("list", list(map(str, ([str(item) for item in items] for items in TICKED)))),
        ("time_of_day", MOMENTS.strftime("%H:%M")),
        ("time_of_day", MOMENTS.strftime("%I:%M:%S %p")),
        ("duration", [f"{n}:{n % 60:02}:00" for n in range(COUNT)]),
        ("duration", [f"{n % 9}h {n % 60}m" for n in range(COUNT)]),
        ("number", [f"{n / 4} kg" for n in range(COUNT)]),
        ("number", [f"USD {n}" for n in range(COUNT)]),
    ],
)
def test_a_kind_is_recognised_without_help(expected, cells):
    column = described(cells)[0].column
    assert column.kind == expected


@pytest.mark.parametrize(
    ("spelling", "precision"),
    [
        ("%Y-%m-%d %H:%M:%S UTC", "s"),
        ("%Y-%m-%d %H:%M:%S.000000 +00:00", "s"),
        ("%Y-%m-%dT%H:%M:%SZ", "s"),
        ("%Y%m%dT%H%M%S", "s"),
        ("%d%b%Y", "D"),
        ("%d%b%Y:%H:%M:%S", "s"),
        ("%d-%b-%Y %I.%M.%S %p", "s"),
        ("%d/%b/%Y:%H:%M:%S +0000", "s"),
        ("%a, %d %b %Y %H:%M:%S GMT", "s"),
        ("%a %b %d %H:%M:%S UTC %Y", "s"),
        ("%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)", "s"),
        ("%A, %B %d, %Y", "D"),
        ("%m/%d/%Y %I:%M:%S %p UTC", "s"),
        ("%Y年%m月%d日", "D"),
        ("%Y-%m", "M"),
        ("%m/%Y", "M"),
        ("%b %Y", "M"),
    ],
)
def test_a_date_is_read_as_tools_export_it(spelling, precision):
    result, matrix = described([moment.strftime(spelling) for moment in MOMENTS])
    seconds = MOMENTS.to_numpy().astype(f"M8[{precision}]").astype("M8[s]").astype(float)
    np.testing.assert_allclose(matrix[:, 0] * 86_400, seconds, atol=1e-3, rtol=0)
    assert (result.column.kind, result.warnings) == ("datetime", [])


@pytest.mark.parametrize("none", ["0000-00-00", "0001-01-01T00:00:00", "9999-12-31", "NaT"])
def test_a_placeholder_is_no_date(none):
    result, matrix = described([*MOMENTS[:100].strftime("%Y-%m-%d"), *[none] * 200])
    assert (result.column.kind, np.isnan(matrix).sum()) == ("datetime", 200)


@pytest.mark.parametrize(
    "spell", [str, pd.Timedelta.isoformat, lambda each: str(each.to_pytimedelta())]
)
def test_a_duration_is_as_many_seconds_as_pandas_says(spell):
    durations = pd.to_timedelta(RANDOM.integers(-(10**8), 10**9, COUNT), "ms")
    result, matrix = described(list(map(spell, durations)))
    assert result.column.kind == "duration"
    np.testing.assert_allclose(matrix[:, 0], durations.total_seconds())


def test_a_model_learns_from_each_kind():
    minutes = RANDOM.integers(0, 24 * 60, COUNT)
    for cells, labels in (
        ([f"{n // 60:02}:{n % 60:02}" for n in minutes], (minutes < 360) | (minutes > 1200)),
        ([f"{n // 30}:{n % 30 * 2:02}:00" for n in minutes], minutes > 700),
        ([";".join(items) for items in TICKED], ["bike" in items for items in TICKED]),
        ([f"{n / 10} kg" for n in minutes], minutes > 700),
        (MOMENTS.strftime("%d%b%Y"), MOMENTS.day_of_week > 3),
    ):
        frame = pd.DataFrame({"x": cells, "y": labels})
        report = train(frame[::2]).evaluate(frame[1::2])
        assert report.entries[0].metrics["accuracy"] > 0.9


def test_the_request_overrides_a_guess_that_the_data_set_shows(server):
    frame = reviews(COUNT).assign(at=MOMENTS.strftime("%H:%M"), by=list(map(";".join, TICKED)))
    shown = {c["name"]: c["kind"] for c in server.upload(frame)["columns"]}
    assert (shown["review"], shown["at"], shown["by"]) == ("text", "time_of_day", "list")
    asked = {"review": "ignored", "noise": "category", "at": "duration", "by": "text"}
    assert kinds(train(frame, column_kinds=asked)) == asked | {"x": "number"}


def test_whole_numbers_are_codes_only_where_that_scores_better():
    random, count = np.random.default_rng(0), 3000
    frame = pd.DataFrame(random.integers(0, 100, (count, 3)), columns=["store", "age", "idle"])
    frame["visits"] = random.poisson(6, count) * (random.random(count) < 0.5)
    score = random.normal(0, 1.5, 100)[frame.store] + np.sin(frame.age / 9) + (frame.visits == 0)
    frame["y"] = score + random.logistic(size=count) > 0.5
    assert kinds(train(frame))["store"] == "category"  # It is found as a key too.
    model = train(frame, validation="random")
    as_numbers = train(frame, column_kinds={"store": "number"})
    assert kinds(model) == dict.fromkeys(["age", "idle", "visits"], "number") | {
        "store": "category"
    }
    assert warned(model)["integer_codes"].column == "store"
    assert model.leaderboard.log_loss.min() < 0.9 * as_numbers.leaderboard.log_loss.min()
    assert kinds(train(pd.concat([frame] * 3)))["idle"] == "number"
