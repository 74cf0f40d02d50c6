"""A served model is used as a local one is. The oracle is the same model, pulled."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import foldstack
from foldstack import errors
from tests.support.samples import QUICK, QUICK_AMOUNTS, amounts, member, mixed
from tests.support.tools import ROOT

TRAIN = mixed(200).assign(y=lambda rows: rows.y.map({"c0": 7, "c1": 2**60 + 1}))
NEW = mixed(40, seed=1).set_axis(pd.Index(["b", "a"] * 20, name="key"))
SMALL = {"members": [member("logistic_regression")], "folds": 2}


@pytest.fixture(scope="module")
def client(server):
    with foldstack.Client(server.url) as client:
        yield client


@pytest.fixture(scope="module")
def pair(client):
    options = {"task": "classification", "recipe": QUICK, "progress": False}
    version = client.train([TRAIN[:90], TRAIN[90:]], "y", name="paired", **options)
    assert (version.id, version.row_count) == ("paired:1", 200)
    return version, client.pull(version)


def outcome(call, *arguments, **options):
    """The frame or the error that a call gives, and its warnings with where they point."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            result = call(*arguments, **options)
        except foldstack.FoldstackError as error:
            result = type(error), str(error), error.fields
    return result, [(str(w.message), w.filename) for w in caught if w.category is UserWarning]


def alike(client, pair, method, data, **options):
    version, local = pair
    served, served_warnings = outcome(getattr(client, method), version, data, **options)
    expected, expected_warnings = outcome(getattr(local, method), data, **options)
    assert served_warnings == expected_warnings
    if isinstance(expected, tuple):
        assert served == expected
    else:
        pd.testing.assert_frame_equal(served, expected, check_index_type=True, rtol=1e-12)
        assert repr(served.attrs) == repr(expected.attrs)
    return served


ODD = NEW.assign(
    colour=pd.Categorical(["mauve", *NEW.colour[1:]]),
    a=["one", *NEW.a[1:]],
    b=None,
    big=pd.array([2**60 + 1, None] * 20),
    price=Decimal("1.10"),
    nested=[{"age": 3}, {}] * 20,
    nothing=[{}] * 40,
    raw=b"\xff",
    month=pd.Period("2024-01", "M"),
)
TYPED = pa.table({**NEW, "big": [2**60 + 1, None] * 20, "day": [date(2024, 1, 5)] * 40})
REPEATED = pd.concat([NEW, *[NEW.whole] * 40], axis=1)  # More warnings than a header holds.


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (NEW, {}),
        (NEW[:0], {"keep": "town"}),
        (ODD, {"keep": ["big", "price", "COLOUR", "nested.age", "raw", "month"]}),
        (TYPED, {"keep": ["big", "day", "town"], "missing_values": [-3, "red"]}),
        (pl.from_arrow(TYPED).cast({"town": pl.Categorical}), {"keep": ["town", "big"]}),
        (REPEATED, {"keep": ["whole", "whole_2"]}),
    ],
    ids=["plain", "empty", "odd", "arrow", "polars", "repeated"],
)
def test_frames_come_back_as_the_local_model_gives_them(client, pair, data, options):
    answers = alike(client, pair, "predict", data, **options)
    assert answers.label.dtype == "int64" and set(answers.label) <= set(TRAIN.y)
    options = {name: value for name, value in options.items() if name != "keep"}
    assert list(alike(client, pair, "explain", data[:2], label=7, **options)) == list(NEW)[:-1]


def test_files_come_back_as_the_local_model_gives_them(client, pair, tmp_path):
    NEW.to_csv(tmp_path / "t.csv", sep=";", decimal=",")
    (tmp_path / "folder").mkdir()
    pl.from_arrow(TYPED).write_parquet(tmp_path / "folder" / "t.parquet")
    for name in ("t.csv", "folder", "folder/t.parquet"):
        answers = alike(client, pair, "predict", tmp_path / name, keep=["whole", "town"])
    assert answers.town.isna().tolist() == NEW.town.isna().tolist()
    assert answers.whole.tolist() == NEW.whole.tolist()


@pytest.mark.parametrize(
    ("method", "data", "options"),
    [
        ("predict", NEW.drop(columns="town"), {}),
        ("predict", NEW.assign(a="x"), {"strict": True}),
        ("predict", NEW, {"keep": ["twon"]}),
        ("predict", NEW, {"coverage": 2}),
        ("predict", NEW, {"date_order": "ydm"}),
        ("predict", NEW.to_numpy(), {}),
        ("explain", NEW, {"label": 8}),
        ("explain", NEW.drop(columns="town"), {}),
        ("evaluate", NEW.drop(columns="y"), {}),
    ],
)
def test_errors_are_those_of_the_local_model(client, pair, method, data, options):
    assert alike(client, pair, method, data, **options)[0] is errors.InvalidInput


def test_the_report_is_that_of_the_local_model(client, pair):
    version, local = pair
    rows = NEW.assign(y=NEW.y.map({"c0": 7, "c1": 2**60 + 1}))
    served, expected = (
        client.evaluate(version, rows, by="colour"),
        local.evaluate(rows, by="colour"),
    )
    assert type(served) is type(expected)
    assert (served.entries, served.segments) == (expected.entries, expected.segments)


@pytest.mark.parametrize(
    ("target", "recipe", "options"),
    [
        (TRAIN.y == 7, SMALL, {}),
        (TRAIN.y.map({7: " =1", 2**60 + 1: "007"}), SMALL, {}),
        (amounts(200).y, QUICK_AMOUNTS, {"coverage": 0.5}),
    ],
    ids=["booleans", "text", "amounts"],
)
@pytest.mark.slow
def test_a_frame_trains_the_same_model_on_either_side(client, target, recipe, options):
    frame = TRAIN.assign(y=target, whole=pd.Categorical(TRAIN.whole))
    version = client.train(frame, "y", name="either", recipe=recipe, progress=False)
    pair = version, foldstack.train(frame, "y", recipe=recipe, progress=False)
    for rows in (NEW[:3], NEW[:0]):
        alike(client, pair, "predict", rows, **options)
        alike(client, pair, "explain", rows)


def test_a_model_from_its_push_to_its_erasure(client, pair, server):
    first, second = client.push(pair[1], "pushed"), client.push(pair[1], "pushed", reason="Again")
    assert client.alias(first, "live").aliases == ["live"]
    assert client.alias("pushed", "live").id == second.id == "pushed:2"
    assert client.rollback("pushed@live").id == client.info("pushed@live").id == "pushed:1"
    rows = TRAIN[:30].assign(id=range(2**60, 2**60 + 30))
    with ThreadPoolExecutor(3) as threads:
        parts = (rows[at::3] for at in range(3))
        answers = pd.concat(
            threads.map(lambda part: client.predict("pushed@live", part, id_column="id"), parts)
        )
    assert client.labels("pushed", rows[["id", "y"]]).matched == 30
    found = client.monitor("pushed@live", since=date(2020, 1, 1))
    accuracy = (answers.label.sort_index() == rows.y).mean()
    assert found.realised["accuracy"].value == pytest.approx(accuracy)
    dataset = client.collect("pushed")
    report = client.evaluate([first, second], dataset_id=dataset.id)
    assert report.entries[0].metrics["accuracy"] == pytest.approx(accuracy)
    assert client.erase("pushed", rows.id[:4]).erased == 4
    assert client.erase("pushed", rows.id[4]).erased == 1
    with pytest.raises(errors.NotFound):
        client.predict("pushed@absent", rows)
    with pytest.raises(errors.InvalidInput, match="push"):
        client.predict(pair[1], rows)


def test_an_earlier_model_is_sent_periods_as_it_learnt_them(client):
    path = ROOT / "tests/fixtures/periods_of_format_2.foldstack"
    years = pd.period_range("2001", periods=4, freq="Y")
    rows = pd.DataFrame({"year": years, "quarter": years.asfreq("Q-MAR") + 76})
    pair = client.push(path, "periods"), foldstack.load(path)
    assert alike(client, pair, "predict", rows).value.nunique() > 1


def test_a_refused_training_leaves_no_table_behind(client, server):
    before = server.get("/datasets").json()
    with pytest.raises(errors.InvalidInput, match="Did you mean 'colour'"):
        client.train([TRAIN[:50], TRAIN[50:99]], "color", progress=False)
    assert server.get("/datasets").json() == before


def test_an_evaluation_goes_by_the_metric_that_is_asked_for(client, pair):
    version, local = pair
    rows = NEW.assign(y=NEW.y.map({"c0": 7, "c1": 2**60 + 1}))
    assert local.evaluate(rows).metric == "log_loss"
    assert local.evaluate(rows, metric="roc_auc").metric == "roc_auc"
    assert client.evaluate(version, rows, metric="roc_auc").metric == "roc_auc"
    with pytest.raises(errors.InvalidInput, match="rmse"):
        local.evaluate(rows, metric="rmse")
