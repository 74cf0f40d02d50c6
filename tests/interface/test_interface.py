import io
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import log_loss

import foldstack
from tests.support.samples import QUICK, SLOW, mixed, probabilities, train
from tests.support.server import as_file

TRAIN, NEW = mixed(300), mixed(80, seed=1)


@pytest.fixture(scope="module")
def trained():
    return train(TRAIN)


def test_python_gives_the_model_and_the_columns_that_the_service_gives(server, trained):
    server.train(TRAIN, name="twin", recipe=QUICK)
    awkward = NEW.assign(colour=["mauve", *NEW.colour[1:]])
    reply = server.post("/predict/file", files=as_file(awkward), data={"model": "twin"})
    served = pd.read_csv(io.BytesIO(reply.content), keep_default_na=False)
    pd.testing.assert_frame_equal(trained.predict(awkward), served, atol=1e-12, check_dtype=False)
    assert "'mauve'" in served.warnings[0]


def test_pandas_polars_and_paths_are_alike(trained, tmp_path):
    expected = probabilities(trained.predict(NEW))
    for frame, name in ((TRAIN, "train"), (NEW, "new")):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    for old, new in (
        (
            pl.from_pandas(TRAIN),
            pl.from_pandas(NEW).with_columns(pl.col("town").cast(pl.Categorical)),
        ),
        (tmp_path / "train.csv", str(tmp_path / "new.csv")),
        (TRAIN.convert_dtypes(), NEW.astype({"town": "category", "gappy": object})),
    ):
        np.testing.assert_array_equal(probabilities(train(old).predict(new)), expected)


def test_answers_stand_on_the_frames_index(trained):
    frame = NEW.set_axis(["b", "a"] * 40).iloc[::-1, ::-1]
    answers = trained.predict(frame, keep="whole")
    pd.testing.assert_series_equal(answers.whole, frame.whole)
    np.testing.assert_allclose(probabilities(answers)[::-1], probabilities(trained.predict(NEW)))
    assert list(trained.predict(NEW[:0], keep=["whole"])) == list(answers)


def test_every_type_of_a_frame_is_read_as_what_it_shows():
    count = len(TRAIN)
    frame = pd.DataFrame(
        {
            0: TRAIN.a.astype("float32"),
            "zoned": pd.date_range("2024-01-01", periods=count, freq="7h", tz="Europe/Paris"),
            "amount": [Decimal(n % 50) / 4 for n in range(count)],
            "dirty": [np.float64(n / 7) if n % 100 else "?" for n in range(count)],
            "band": pd.cut(TRAIN.b, [-9, 0, 9]),
            "code": pd.Categorical(TRAIN.whole % 2),
            "flag": pd.array([True, False, None] * (count // 3)),
            "y": TRAIN.y == "c1",
        }
    )
    model = train(frame, positive_class=False)
    kinds = {column.name: column.categories or column.kind for column in model.info.columns}
    assert kinds == {
        **dict.fromkeys(["0", "amount", "dirty"], "number"),
        "zoned": "datetime",
        "band": ["(-9, 0]", "(0, 9]"],
        "code": ["0", "1"],
        "flag": ["false", "true"],
    }
    assert (model.info.classes, model.info.positive_class) == (["false", "true"], "false")


def test_the_report_equals_scikit_learns_and_shows_as_a_page(trained):
    report = trained.evaluate(NEW)
    expected = log_loss(NEW.y, probabilities(trained.predict(NEW)))
    assert report.entries[0].metrics["log_loss"] == pytest.approx(expected)
    assert "<svg" in report.to_html()
    assert "training data" in str(trained.evaluate(TRAIN))
    assert list(trained.leaderboard.log_loss) == sorted(trained.leaderboard.log_loss)


def test_restacking_equals_training_afresh(trained):
    combiner = {"combiner": {"algorithm": "log_weights"}}
    restacked = foldstack.train(from_model=trained, recipe=combiner, progress=False)
    fresh = train(TRAIN, recipe=QUICK | combiner)
    pd.testing.assert_frame_equal(restacked.predict(NEW), fresh.predict(NEW))
    assert foldstack.train(NEW, from_model=restacked, progress=False).info.row_count == 380


def test_trainings_in_several_threads_do_not_mix():
    with ThreadPoolExecutor(2) as pool:
        models = list(pool.map(train, [TRAIN[:100], TRAIN[:150]]))
    assert [model.info.row_count for model in models] == [100, 150]


def test_a_time_limit_stops_a_recipe_that_does_not_adapt():
    with pytest.raises(foldstack.FoldstackError, match="Raise `time_limit`"):
        train(mixed(2000), recipe=SLOW, time_limit=1)


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda model: train(TRAIN, target="color"), "Did you mean 'colour'"),
        (lambda model: train(TRAIN, metric="logloss"), "Did you mean 'log_loss'"),
        (lambda model: train(TRAIN, task="regresion"), "Did you mean 'regression'"),
        (lambda model: train(TRAIN, preset="fsat"), "Did you mean 'fast'"),
        (lambda model: train(TRAIN, column_kinds={"a": "numeric"}), "Did you mean 'number'"),
        (lambda model: train(TRAIN.to_numpy()), "foldstack.sklearn"),
        (lambda model: train(pl.from_pandas(TRAIN).lazy()), "collect"),
        (lambda model: train(TRAIN, target=TRAIN.y), "name of a column"),
        (lambda model: train(TRAIN, name="My Model"), "lower-case letters"),
        (lambda model: train(None), "Give the table"),
        (
            lambda model: foldstack.train(from_model=pickle.loads(pickle.dumps(model))),
            "came from a file",
        ),
        (lambda model: model.predict(NEW.drop(columns="town")), "lacks columns .* 'town'"),
        (lambda model: model.predict(NEW.assign(a="x"), strict=True), "Row 1: 'x'"),
        (lambda model: model.evaluate(NEW.drop(columns="y")), "lacks the model's target"),
        (lambda model: foldstack.load(__file__), "not a .foldstack file"),
    ],
)
def test_an_error_names_the_remedy(trained, call, remedy):
    with pytest.raises(foldstack.FoldstackError, match=remedy):
        call(trained)
