"""Learners on several heads, some of which only half of the rows have."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from foldstack.errors import InvalidInput
from foldstack.training.learners.tuned_logistic.dual_ascent import DualAscent
from tests.support.samples import fit, labelled, member
from tests.support.targets import TARGETS, several, with_tags

MEMBERS = [
    member("tuned_logistic"),
    member("kernel_logistic", landmarks=30),
    member("averaged_network", hidden_layer_sizes=[16], max_iter=40, learning_rate=0.02),
    member("symmetric_boosting", n_estimators=40, max_depth=3, learning_rate=0.3),
    member("extra_trees", n_estimators=15, min_samples_leaf=3),
    member("lightgbm", n_estimators=40, early_stopping=True, num_leaves=4, learning_rate=0.3),
    member("logistic_regression"),
    member("decision_tree", max_depth=3, min_samples_leaf=25),
]


@pytest.fixture(scope="module")
def rows():
    frame = several(400)
    frame.loc[::2, ["amount", "kind"]], frame.loc[1, "kind"] = None, "unique"
    return labelled(frame, [*TARGETS, "tags"])[1]


def test_every_learner_learns_every_head(rows):
    fitted = fit(rows, members=MEMBERS, folds=3)
    blind = np.tile(rows.task.without_skill(rows.targets, None), (len(rows), 1))
    least = rows.task.losses_of(blind, rows.targets, None)
    for name, outputs in (fitted.member_outputs | {"stack": fitted.outputs}).items():
        gains = rows.task.losses_of(outputs.clip(0.01, None), rows.targets, None) / least
        assert gains.max() < 0.9, name


def test_the_recipe_gives_the_same_model_again(rows):
    first = fit(rows, members=[MEMBERS[0], MEMBERS[5]], folds=3)
    assert [len(each.rounds) for each in first.recipe.members] == [3 * 8, 3 * 8]
    again = fit(rows, **first.recipe.model_dump(exclude_none=True))
    np.testing.assert_allclose(again.canary.outputs, first.canary.outputs, rtol=1e-6)


def test_the_gradient_is_that_of_the_loss(rows):
    loss, random = rows.task.loss, np.random.default_rng(0)
    truth, weights = loss.truth(rows.targets), random.uniform(0.5, 2, len(rows))
    scores, step = random.normal(size=truth.shape), random.normal(size=truth.shape) * 1e-6
    value, gradient = loss.with_gradient(scores, truth, weights)
    change = loss.with_gradient(scores + step, truth, weights)[0] - value
    assert change == pytest.approx((gradient * step).sum() / len(rows), rel=1e-3)
    assert not gradient[np.isnan(truth)].any()


def test_dual_ascent_finds_each_tags_logistic_regression():
    _, rows = labelled(with_tags(500), "tags")
    features = rows.matrix[:, :4] / 2
    solver = DualAscent(rows, sparse.csr_array(np.column_stack([features, np.ones(500)])), 0, 4, 0)
    solution = [solver(1 / 500) for _ in range(10)][-1]
    expected = [
        LogisticRegression(tol=1e-8).fit(features, each).coef_[0] for each in rows.targets.T
    ]
    np.testing.assert_allclose(solution[:-1].T, expected, atol=0.15)


@pytest.mark.parametrize("metric", ["mae", "rmsle"])
def test_amounts_are_fitted_for_the_metric(metric):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=1500)})
    frame["p"], frame["q"] = (20 * np.exp(frame.x / 5 + random.normal(size=1500)) for _ in range(2))
    _, rows = labelled(frame, ["p", "q"], metric=metric)
    outputs = fit(rows, members=MEMBERS[:1], folds=3).outputs
    assert np.median(outputs[:, :2], axis=0) == pytest.approx(20, rel=0.15)


def test_a_target_of_early_rows_alone_is_refused(rows):
    targets = rows.targets.copy()
    targets[50:, 0] = np.nan
    with pytest.raises(
        InvalidInput, match="'y' has a value in too few of the rows that validation"
    ):
        fit(replace(rows, targets=targets, times=np.arange(400.0)), members=MEMBERS[:1])
