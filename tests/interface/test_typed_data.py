"""A table gives the same answers however it arrives."""

import json
import tempfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score

import foldstack
from foldstack.data.columns.encoder import Faults
from tests.support.samples import kinds, member, mixed, reviews, train

RECIPE = {
    "members": [member("logistic_regression"), member("random_forest", n_estimators=3)],
    "folds": 2,
}
TYPES = {
    "number": pa.float64(),
    "short": pa.float32(),
    "count": pa.int16(),
    "price": pa.decimal128(9, 3),
    "flag": pa.bool_(),
    "code": pa.int64(),
    "day": pa.date32(),
    "moment": pa.timestamp("us"),
    "zoned": pa.timestamp("us", "Asia/Kolkata"),
    "took": pa.duration("s"),
    "colour": pa.string(),
    "review": pa.string(),
}
CODES = [2**60 + n for n in range(3)]  # As floats they would all be one.


def table(seed, rows, missing):
    random = np.random.default_rng(seed)
    seconds = random.integers(16 * 10**8, 17 * 10**8, rows)
    columns = {
        "number": random.normal(size=rows) * 10.0 ** random.integers(-3, 6),
        "short": random.normal(size=rows).astype(np.float32),
        "count": random.integers(-99, 99, rows),
        "price": np.array(
            [Decimal(int(n)).scaleb(-3) for n in random.integers(100, 999, rows) * 10]
        ),
        "flag": random.random(rows) < 0.5,
        "code": random.choice(CODES, rows),
        "day": seconds.astype("M8[s]").astype("M8[D]"),
        "moment": seconds.astype("M8[s]").astype("M8[us]"),
        "zoned": seconds.astype("M8[s]").astype("M8[us]") + 12_345,
        "took": random.integers(0, 10**6, rows).astype("m8[s]"),
        "colour": random.choice(["red", "Grün", "007"], rows),
        "review": reviews(rows, seed=seed % 100).review.to_numpy(),
    }
    return pa.table(
        {
            name: pa.array(values, mask=random.random(rows) < missing).cast(TYPES[name])
            for name, values in columns.items()
        }
    )


@pytest.fixture(scope="module")
def model():
    labelled = table(0, 300, 0.05).append_column("y", pa.array(reviews(300).y))
    return train(labelled, recipe=RECIPE, column_kinds={"code": "category", "review": "text"})


def as_json_rows(typed):
    shortest = typed["short"].cast(pa.string()).cast(pa.float64())
    rows = typed.drop_columns("short").append_column("short", shortest).to_pylist()
    return json.loads(json.dumps(rows, default=str))


@settings(max_examples=15)
@given(st.integers(1, 2**31), st.sampled_from([1, 3, 70]), st.sampled_from([0, 0.2]))
def test_every_form_of_a_table_gives_the_same_answers(model, seed, rows, missing):
    typed, predictor = table(seed, rows, missing), model._trained.predictor
    records = as_json_rows(typed)
    (scores,) = predictor.score_rows(records, Faults(strict=True))
    frame = typed.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    with tempfile.TemporaryDirectory() as folder:
        parquet, csv, lines = (f"{folder}/table.{ending}" for ending in ("parquet", "csv", "json"))
        pq.write_table(typed, parquet)
        frame.to_csv(csv, index=False)
        pd.DataFrame(records, dtype=object).to_json(lines, orient="records", double_precision=15)
        for form in (
            typed,
            frame,
            typed.to_pandas(types_mapper=pd.ArrowDtype),
            pl.from_arrow(typed),
            parquet,
            csv,
            lines,
        ):
            # In a text file, a column in which every number is like 1.250 reads two ways.
            answers = model.predict(form, strict=True, decimal=".")
            np.testing.assert_allclose(
                answers.filter(like="probability_"), scores.outputs, atol=1e-9
            )


def test_typed_columns_get_their_kinds(model):
    expected = dict.fromkeys(TYPES, "number") | dict.fromkeys(
        ["day", "moment", "zoned"], "datetime"
    )
    expected |= dict.fromkeys(["flag", "code", "colour"], "category")
    assert kinds(model) == expected | {"took": "duration", "review": "text"}
    by_name = {column.name: column for column in model.info.columns}
    assert by_name["code"].categories == list(map(str, CODES))
    assert 1 <= model.info.example_row["price"] < 10


@pytest.mark.parametrize("frequency", ["W", "M", "Q"])
def test_a_period_is_its_first_day(frequency, tmp_path):
    periods = pd.period_range("2001-01", periods=120, freq=frequency)
    frame = mixed(120).assign(period=periods)
    model = train(frame, recipe=RECIPE)
    assert kinds(model)["period"] == "datetime"
    frame.to_csv(tmp_path / "table.csv", index=False)
    as_text = [tmp_path / "table.csv"] * (frequency != "W")  # A week's text is a span, and no date.
    for form in (frame.assign(period=periods.start_time), *as_text):
        pd.testing.assert_frame_equal(model.predict(form), model.predict(frame))


def test_an_impossible_time_zone_is_no_date(model):
    rows = table(3, 2, 0).to_pandas().assign(moment=["2021-01-01 10:00 +2500", None])
    assert "is not a date" in model.predict(rows).warnings[0]


def test_a_date_is_the_same_category_in_any_unit_or_spelling():
    frame = mixed(120)
    days = pd.to_datetime(frame.y.map({"c0": "2024-01-05", "c1": "2024-02-05"}))
    model = train(frame.assign(day=days.dt.as_unit("ns")), column_kinds={"day": "category"})
    expected = model.predict(frame.assign(day=days.dt.as_unit("ns")))
    for form in (days.dt.as_unit("ms"), days.dt.date, days.dt.strftime("%Y-%m-%dT00:00:00")):
        assert model.predict(frame.assign(day=form), strict=True).equals(expected)


def test_a_kept_column_keeps_its_type_and_every_digit(model):
    typed = table(2, 70, 0.2)
    kept = model.predict(pl.from_arrow(typed), keep=["code", "price"])
    assert kept.code.dropna().tolist() == typed["code"].drop_null().to_pylist()
    assert kept.price.tolist() == typed["price"].to_pylist()


def test_no_rows_give_the_same_types_as_some(model):
    frame = table(2, 3, 0).to_pandas()
    assert model.predict(frame[:0]).dtypes.equals(model.predict(frame).dtypes)


def test_labels_stay_numbers_when_tables_differ_in_type():
    frame = mixed(120).assign(y=lambda rows: (rows.y == "c1").astype(int))
    model = train([frame[:60], frame[60:].astype({"y": float})])
    assert sorted(set(model.predict(frame).label)) == [0, 1]


def test_labels_stay_numbers_when_the_target_is_a_field():
    frame = mixed(120).assign(y=lambda rows: [{"sold": int(each == "c1")} for each in rows.y])
    assert sorted(set(train(frame, "y.sold").predict(frame).label)) == [0, 1]


@pytest.mark.parametrize(
    "labels",
    [
        ("no", "yes"),
        (" <=50K", " >50K"),
        ("0", "1"),
        (7, -3),
        (2**60, 2**60 + 1),
        (False, True),
        (0.5, 2.0),
    ],
    ids=str,
)
def test_labels_have_the_type_of_the_target(labels, tmp_path):
    frame = mixed(120).set_axis(range(500, 260, -2))
    frame["y"] = [labels[each == "c1"] for each in frame.y]
    model = train(frame, recipe=RECIPE, task="classification")
    model.save(tmp_path / "model.foldstack")
    for each in (model, foldstack.load(tmp_path / "model.foldstack")):
        accuracy = each.evaluate(frame).entries[0].metrics["accuracy"]
        assert (each.predict(frame).label == frame.y).mean() == pytest.approx(accuracy)
    assert model.out_of_fold.label.tolist() == frame.y.tolist()
    assert model.out_of_fold.index.equals(frame.index)


@pytest.mark.parametrize("labels", [("no", "yes"), (0, 1), (False, True)], ids=str)
def test_the_labels_of_a_csv_file_are_those_that_pandas_reads(labels, tmp_path):
    frame = mixed(120)
    frame.assign(y=[labels[each == "c1"] for each in frame.y]).to_csv(
        tmp_path / "t.csv", index=False
    )
    frame, model = pd.read_csv(tmp_path / "t.csv"), train(tmp_path / "t.csv", recipe=RECIPE)
    accuracy = model.evaluate(frame).entries[0].metrics["accuracy"]
    assert accuracy_score(frame.y, model.predict(frame).label) == pytest.approx(accuracy)


def test_a_frame_needs_no_temporary_folder(model, monkeypatch, tmp_path):
    typed = table(1, 300, 0.1).append_column("extra", pa.array([{"a": 1}] * 300))
    expected = model.predict(typed)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(OSError):
        tempfile.TemporaryFile()  # noqa: SIM115
    assert model.predict(typed).equals(expected)
    assert len(model.explain(typed[:1])) == 1
