"""Learning an amount: against scikit-learn, by each metric and loss, and in every variant."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy.optimize import approx_fprime, minimize
from sklearn import ensemble, metrics
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from foldstack.arrays import Encoded
from foldstack.errors import InvalidInput
from foldstack.runtime.stack import Stack
from foldstack.training.learners import LEARNERS, learner_for
from foldstack.training.learners.tuned_logistic import length_scales
from tests.support.oracles import LIGHT, SEED, prepared
from tests.support.samples import (
    QUICK_AMOUNTS,
    amounts,
    as_rows,
    fit,
    labelled,
    member,
    mixed,
    reviews,
)

MEMBERS = [member("linear_regression"), member("lightgbm", n_estimators=30), member("knn")]
GRADIENT_FOLLOWERS = ["lightgbm", "symmetric_boosting", "averaged_network", "ridge"]
SCORERS = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "mape": metrics.mean_absolute_percentage_error,
    "rmsle": metrics.root_mean_squared_log_error,
}


def twins():
    def standardised(estimator):
        return TransformedTargetRegressor(estimator, transformer=StandardScaler())

    seeded = {"random_state": SEED}
    forest, network = {"n_estimators": 15}, {"hidden_layer_sizes": [8], "max_iter": 30}
    return [
        (member("linear_regression"), LinearRegression()),
        (member("svm", C=2), standardised(SVR(C=2))),
        (member("knn", weights="distance"), KNeighborsRegressor(weights="distance")),
        (member("mlp", **network), standardised(MLPRegressor(**network, **seeded))),
        (member("random_forest", **forest), ensemble.RandomForestRegressor(**forest, **seeded)),
        (member("extra_trees", **forest), ensemble.ExtraTreesRegressor(**forest, **seeded)),
        (member("decision_tree"), DecisionTreeRegressor(**seeded)),
        (member("adaboost", **forest), ensemble.AdaBoostRegressor(**forest, **seeded)),
        (
            member("lightgbm", **forest) | {"preprocessing": "standard"},
            LGBMRegressor(**forest, **seeded, verbosity=-1, n_jobs=1),
        ),
    ]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    ("combiner", "final"),
    [
        ("nnls", LinearRegression(positive=True, fit_intercept=False)),
        ("linear_regression", LinearRegression()),
    ],
)
def test_the_served_stack_equals_a_stacking_regressor(server, combiner, final):
    train, test = amounts(400), amounts(120, seed=1)
    ours, theirs = zip(*twins(), strict=True)
    recipe = {"members": ours, "combiner": {"algorithm": combiner}}
    model = server.train(train, name="regressor", seed=SEED, recipe=recipe)
    oracle = ensemble.StackingRegressor(
        [(f"m{at}", prepared(estimator)) for at, estimator in enumerate(theirs)],
        final,
        cv=KFold(5, shuffle=True, random_state=SEED),
    ).fit(train.drop(columns="y"), train.y)

    answers = server.predict(model["id"], as_rows(test), include_members=True)["predictions"]
    for name, pipeline in zip(answers[0]["members"], oracle.estimators_, strict=True):
        served = [answer["members"][name]["value"] for answer in answers]
        np.testing.assert_allclose(served, pipeline.predict(test), rtol=1e-6, err_msg=name)
    np.testing.assert_allclose([a["value"] for a in answers], oracle.predict(test), rtol=1e-6)


def values_for(frame, request=None, fitted=500, **recipe):
    """The truth and the stack's values, for the rows after those that it is fitted on."""
    rows = labelled(frame, task="regression", **request or {})[1]
    stack = Stack(fit(rows.take(np.arange(fitted)), **recipe).graphs)
    return rows.targets[fitted:], stack.score(Encoded(rows.matrix[fitted:], rows.texts)).outputs[
        :, 0
    ]


def skewed(count):
    """The mean of `y` is 1.6 times its median."""
    frame = mixed(count)[["a", "b"]]
    return frame.assign(y=100 * np.exp(frame.a / 2 + np.random.default_rng(1).normal(size=count)))


@pytest.mark.parametrize("algorithm", [a for a in LEARNERS if learner_for(a, "regression")])
def test_every_algorithm_works_as_a_combiner(algorithm):
    combiner = {"algorithm": algorithm, "params": LIGHT.get(algorithm, {})}
    outcome = values_for(amounts(700), members=MEMBERS, combiner=combiner, folds=3)
    assert metrics.r2_score(*outcome) > 0.7


@pytest.mark.parametrize(
    "recipe",
    [
        {"preset": "fast"},
        {"preset": "chen2017"},
        pytest.param({"preset": "nair2022"}, marks=pytest.mark.slow),
        {"members": MEMBERS, "scheme": "holdout", "final_fit": "average_folds"},
        {"members": MEMBERS, "passthrough": True, "combiner": {"algorithm": "lightgbm"}},
        {"members": MEMBERS, "layers": [{"members": [member("svm"), member("ridge")]}]},
    ],
    ids=lambda recipe: recipe.get("preset") or list(recipe)[1],
)
def test_each_preset_and_variant_learns(recipe):
    assert metrics.r2_score(*values_for(amounts(700), **recipe)) > 0.6


@pytest.mark.parametrize("algorithm", GRADIENT_FOLLOWERS)
def test_the_unit_and_the_origin_of_the_target_change_nothing(algorithm):
    frame, recipe = amounts(600), {"members": [member(algorithm)], "folds": 2}
    _, usual = values_for(frame, **recipe)
    for factor in (2.0**-40, 2.0**40):
        _, other = values_for(frame.assign(y=frame.y * factor), **recipe)
        np.testing.assert_allclose(other / factor, usual, rtol=1e-6)
    truth, shifted = values_for(frame.assign(y=frame.y + 1e10), **recipe)
    assert metrics.r2_score(truth, shifted) == pytest.approx(
        metrics.r2_score(truth - 1e10, usual), abs=0.02
    )


@pytest.mark.parametrize("algorithm", GRADIENT_FOLLOWERS)
@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_a_logarithmic_link_leaves_the_mean_of_a_zero_heavy_target_unbiased(algorithm, loss):
    frame = skewed(6000)
    frame.loc[frame.b < 0, "y"] = 0
    rows = labelled(frame)[1]
    values = fit(rows, members=[member(algorithm, loss=loss)], folds=2).outputs[:, 0]
    assert values.min() >= 0
    assert values.mean() == pytest.approx(frame.y.mean(), rel=0.02)


def test_each_metric_gives_the_model_that_is_best_by_it():
    outcomes = {m: values_for(skewed(6000), {"metric": m}, 2000, **QUICK_AMOUNTS) for m in SCORERS}
    for metric, scorer in SCORERS.items():
        scores = {name: scorer(truth, v.clip(0)) for name, (truth, v) in outcomes.items()}
        assert scores[metric] < 1.01 * min(scores.values()), (metric, scores)
        assert scores[metric] < 0.97 * max(scores.values()), (metric, scores)


@pytest.mark.parametrize("metric", SCORERS)
def test_nnls_finds_the_optimum_that_scipy_finds(metric):
    rows = labelled(skewed(600), metric=metric)[1]
    stack = fit(rows, members=MEMBERS[1:], combiner={"algorithm": "nnls"})
    values = np.hstack(list(stack.member_outputs.values()))
    ours = Stack(stack.graphs).upper(rows.matrix, *stack.member_outputs.values())[:, 0]
    best = minimize(
        lambda weights: SCORERS[metric](rows.targets, values @ np.abs(weights)),
        [0.5, 0.5],
        method="Nelder-Mead",
    )
    assert SCORERS[metric](rows.targets, ours) == pytest.approx(best.fun, rel=1e-3)


@pytest.mark.parametrize("algorithm", [*GRADIENT_FOLLOWERS, "svm", "knn", "random_forest"])
def test_members_heed_the_weights(algorithm):
    if algorithm == "random_forest":
        pytest.importorskip("sklearn", minversion="1.9")  # Earlier ones draw rows evenly.
    a, is_heavy = mixed(700).a, np.arange(700) % 4 == 0
    frame = pd.DataFrame({"a": a, "y": np.where(is_heavy, a, -a), "w": np.where(is_heavy, 30, 1)})
    recipe = {"members": [member(algorithm)], "folds": 2}
    _, values = values_for(frame, {"weight_column": "w"}, **recipe)
    assert np.corrcoef(values, a[500:])[0, 1] > 0


def test_a_text_predicts_an_amount():
    frame = reviews(700, classes=3).drop(columns="x")
    frame["y"] = frame.y.str[1].astype(int) * 100 + np.arange(700) % 7
    assert metrics.r2_score(*values_for(frame, **QUICK_AMOUNTS)) > 0.5


@pytest.mark.parametrize(
    ("frame", "recipe", "message"),
    [
        (amounts(50), {"members": [member("naive_bayes")]}, "cannot be used for regression"),
        (amounts(50), {"members": MEMBERS, "member_output": "labels"}, "of a classifier"),
        (amounts(50).eval("y = -y"), {"members": [member("ridge", loss="poisson")]}, "never neg"),
        (mixed(50), {"members": [member("lightgbm", loss="poisson")]}, "for regression"),
        (mixed(50), {"combiner": {"algorithm": "nnls"}}, "cannot be used for classification"),
    ],
)
def test_a_recipe_for_another_task_is_refused(frame, recipe, message):
    with pytest.raises(InvalidInput, match=message):
        fit(labelled(frame)[1], **recipe)


def test_the_gradient_of_the_kernels_scales_agrees_with_scipy():
    random = np.random.default_rng(0)
    given = random.normal(size=(40, 3)), random.normal(size=(40, 2))
    logs = random.normal(size=4)
    numeric = approx_fprime(logs, lambda at: length_scales._surprise(at, *given)[0], 1e-6)
    assert length_scales._surprise(logs, *given)[1] == pytest.approx(numeric, abs=1e-5)
