import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from foldstack.sklearn import FoldstackClassifier, FoldstackRegressor
from tests.support.samples import QUICK, QUICK_AMOUNTS, amounts, member, mixed
from tests.support.targets import JOINT, several

SMALL = {"members": [member("logistic_regression"), member("knn")], "folds": 3}
LINEAR = {"members": [member("linear_regression")], "folds": 2}

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "A weight of 2 is not two rows: copies would "
    "change the folds, and weights are scaled to average 1.",
}


@parametrize_with_checks(
    [FoldstackClassifier(recipe=SMALL), FoldstackRegressor(recipe=LINEAR)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_it_cross_validates_in_a_pipeline_on_arrays():
    pipeline = make_pipeline(StandardScaler(), FoldstackClassifier(recipe=SMALL))
    scores = cross_val_score(pipeline, *load_iris(return_X_y=True), cv=3, error_score="raise")
    assert scores.mean() > 0.9


@pytest.mark.parametrize(
    "labels",
    [[10, 9], [False, True], [2.0, 1.0], ["b", "a"], ["1", "1.0"], ["", " x"], np.uint8([3, 200])],
    ids=str,
)
def test_labels_come_back_in_their_own_type(labels):
    frame = mixed(200)
    X, y = frame.drop(columns="y"), np.array(labels)[(frame.y == "c1").astype(int)]
    fitted = FoldstackClassifier(recipe=QUICK).fit(X, y)
    predicted = fitted.predict(X)
    assert predicted.dtype == y.dtype
    assert (predicted == y).mean() > 0.8
    np.testing.assert_array_equal(fitted.classes_[fitted.predict_proba(X).argmax(1)], predicted)


def test_nullable_labels_stay_whole_numbers():
    frame = mixed(100)
    fitted = FoldstackClassifier(recipe=SMALL).fit(frame[["a"]], (frame.y == "c1").astype("Int64"))
    assert fitted.predict(frame[["a"]]).dtype == np.int64


def test_a_clone_and_a_pickle_answer_alike_on_any_frame():
    frame = mixed(200)
    X = frame.drop(columns="y")
    fitted = FoldstackClassifier(recipe=QUICK, metric="f1").fit(X, frame.y.astype("category"))
    refitted = clone(fitted).fit(pl.from_pandas(X), pl.Series(frame.y))
    for other in (refitted, pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(other.predict_proba(X), fitted.predict_proba(X))
        np.testing.assert_array_equal(other.predict(X), fitted.predict(X))
    with pytest.warns(UserWarning, match="'mauve' in 'colour' was never seen"):
        fitted.predict(pd.concat([X[:1].assign(colour="mauve"), X]))


def test_a_regressor_takes_few_whole_values_as_amounts_and_gives_intervals():
    frame = amounts(300)
    X, y = frame.drop(columns="y"), (frame.y // 50).astype(int)
    fitted = FoldstackRegressor(recipe=QUICK_AMOUNTS).fit(X, y)
    assert fitted.score(X, y) > 0.8
    (low, high), (lower, higher) = (fitted.predict_interval(X, each).T for each in (0.5, 0.95))
    assert ((lower < low) & (low <= fitted.predict(X)) & (high < higher)).all()


def test_tags_may_be_rare_or_absent_and_gaps_are_not_scored():
    frame = several(200)
    X, y = frame[[*"abcd"]], frame.tags.str.get_dummies(";")
    y = y.assign(never=0, once=(y.index == 0) * 1)
    fitted = FoldstackClassifier(recipe=JOINT).fit(X, y)
    predicted = fitted.predict(X)
    assert not predicted[:, -2].any()
    assert fitted.score(X, y) == pytest.approx(accuracy_score(y, predicted))
    known = y.index >= 50
    gaps = y.astype(float).mul(np.where(known, 1, np.nan), axis=0)
    assert fitted.score(X, gaps) == pytest.approx(accuracy_score(y[known], predicted[known]))
    values = frame[["amount"]].assign(other=(frame.a + frame.amount / 100).where(known))
    fitted = FoldstackRegressor(recipe=LINEAR).fit(X, values)
    first, second = fitted.predict(X).T
    expected = r2_score(values.amount, first) + r2_score(values.other[known], second[known])
    assert fitted.score(X, values) == pytest.approx(expected / 2)


def test_a_two_dimensional_y_may_have_gaps_and_keeps_its_types():
    frame = several(300)
    X, y = frame[[*"abcd"]], frame[["y", "kind"]].assign(flag=frame.c > 0)
    fitted = FoldstackClassifier(recipe=JOINT).fit(X, y.assign(kind=y.kind.where(y.index % 2 > 0)))
    assert [each.tolist() for each in fitted.classes_] == [
        ["no", "yes"],
        ["low", "mid", "top"],
        [False, True],
    ]
    assert (fitted.predict(X) == y).mean().min() > 0.7
    assert [each.shape for each in fitted.predict_proba(X)] == [(300, 2), (300, 3), (300, 2)]
    values = np.column_stack([frame.amount, -frame.a])
    ends = FoldstackRegressor(recipe=LINEAR).fit(X, values).predict_interval(X)
    assert ((ends[:, :, 0] <= values + 1e-3) & (values - 1e-3 <= ends[:, :, 1])).mean() > 0.85
