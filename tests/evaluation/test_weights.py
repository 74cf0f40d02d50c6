from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from foldstack.arrays import Encoded
from foldstack.errors import InvalidInput
from foldstack.runtime.stack import Stack
from foldstack.training.learners import LEARNERS, FitInput
from foldstack.training.learners.fitting import suited
from tests.support.samples import fit, labelled, member, mixed, probabilities, rare, train, warned

LIGHT = {name: {"n_estimators": 20} for name in ("random_forest", "extra_trees", "lightgbm")}
LIGHT |= {"mlp": {"learning_rate_init": 0.05, "max_iter": 40}, "knn": {"n_neighbors": 25}}
LIGHT |= {name: {"max_iter": 20} for name in ["averaged_network"]}


def opposed(count, seed):
    """Most rows follow one rule, and the fewer but weightier ones its opposite."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": random.normal(size=count)})
    frame["b"] = -frame.a + random.normal(0, 0.1, count)
    heavy = random.random(count) < 0.3
    return frame.assign(y=np.where((frame.a > 0) == heavy, "yes", "no"), w=np.where(heavy, 300, 1))


def slope(spec, **roles):
    """How the member's probability of "yes" changes from a negative `a` to a positive one."""
    _, rows = labelled(opposed(400, 0), **roles)
    probes = np.linspace(0.3, 1.5, 40)[:, None] * [1, -1]
    stack = Stack(fit(rows, folds=2, members=[spec]).graphs)
    return (stack.score(Encoded(probes)).members[0] - stack.score(Encoded(-probes)).members[0])[
        :, 1
    ].mean()


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, each in LEARNERS.items()
        if "member" in each.roles and "classification" in each.tasks
    ],
)
def test_every_member_heeds_the_weights(name):
    params = LIGHT.get(name, {}) | (
        {"min_samples_leaf": 10} if "criterion" in LEARNERS[name].model_fields else {}
    )
    base = {"base": {"algorithm": "logistic_regression"}} if name == "bagging" else {}
    spec = member(name, **params) | base
    assert slope(spec, ignore=["w"]) < 0 < slope(spec, weight_column="w")


@pytest.mark.parametrize("name", ["log_weights", "greedy_selection", "feature_weighted", "neural"])
def test_every_combiner_heeds_the_weights(name):
    _, rows = labelled(opposed(400, 0), weight_column="w")
    combiner = LEARNERS[name]()
    first = np.where(rows.matrix[:, :1] > 0, [0.1, 0.9], [0.9, 0.1])
    features = np.hstack([first, 1 - first, rows.matrix])[:, : 6 if combiner.reads_table else 4]
    combiner, weighted, _ = suited(combiner, replace(rows, matrix=features), 0)
    model = combiner.fit(FitInput(weighted, np.zeros(6, bool), 0, member_count=2))
    np.testing.assert_array_equal(model.predict(features).argmax(axis=1), first.argmax(axis=1))


def test_a_weighted_stack_equals_scikit_learns():
    frame, new = rare(400, 0.3), rare(100, 0.3, seed=1)
    weights = np.where(frame.y == "yes", 3.0, 1)  # The same mean in every stratified fold.
    tree = {"max_depth": 2, "min_samples_leaf": 20}
    model = train(
        frame.assign(w=1000 * weights),
        weight_column="w",
        recipe={"members": [member("decision_tree", **tree)]},
    )
    oracle = StackingClassifier(
        [("tree", DecisionTreeClassifier(**tree, random_state=0))],
        LogisticRegression(),
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
    ).fit(frame[["a", "b", "c"]], frame.y, sample_weight=weights / weights.mean())
    expected = oracle.predict_proba(new[["a", "b", "c"]])
    np.testing.assert_allclose(probabilities(model.predict(new)), expected, atol=1e-6)


def weighted(frame):
    return frame.assign(w=np.where(frame.a < 1, 20, 1))


def test_weights_reach_the_decision_and_the_reports():
    recipe = {"members": [member("logistic_regression"), member("knn")]}
    model = train(
        weighted(rare(6000, 0.2)), weight_column="w", recipe=recipe, decision={"min_recall": 0.7}
    )
    new = weighted(rare(20_000, 0.2, seed=1))
    answers, report = model.predict(new.drop(columns="w")), model.evaluate(new)
    recall = recall_score(new.y, answers.label, pos_label="yes", sample_weight=new.w)
    assert recall == pytest.approx(0.7, abs=0.05)
    assert report.entries[0].metrics["recall"] == pytest.approx(recall)
    kept = model.out_of_fold
    own = log_loss(
        kept.label,
        kept[["probability_no", "probability_yes"]],
        sample_weight=weighted(rare(6000, 0.2)).w,
    )
    assert model.leaderboard.log_loss["model:1"] == pytest.approx(own)
    assert {each.test for each in report.comparisons} == {"paired_bootstrap"}
    assert "'knn'" in warned(model)["weights_by_resampling"].message
    assert "no_weights" in warned(model.evaluate(new[:100].drop(columns="w")))


def test_weights_that_leave_little_to_learn_from_are_refused_or_named():
    frame = mixed(200)
    with pytest.raises(InvalidInput, match="Only the rows of one class"):
        train(frame.assign(w=(frame.y == "c0") * 1), weight_column="w")
    assert "uneven_weights" in warned(train(frame.assign(w=[1e6] + [1] * 199), weight_column="w"))


def test_rows_of_no_weight_change_nothing():
    frame, idle = mixed(200).assign(w=1), mixed(200).assign(w=0, y="c0", a=9)
    with_idle, without = (
        train(each, weight_column="w") for each in (pd.concat([idle, frame]), frame)
    )
    pd.testing.assert_frame_equal(with_idle.predict(frame), without.predict(frame))
    assert with_idle.out_of_fold.row.min() == 201


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1] * 6 + [-2] + [1] * 53, "row 7 has '-2'"),
        ([1] * 9 + [None] + [1] * 50, "row 10 is empty"),
        ([1] * 59 + ["heavy"], "row 60 has 'heavy'"),
        ([np.inf] + [1] * 59, "row 1 has 'inf'"),
        ([0] * 60, "all weights are zero, from row 1 to row 60"),
    ],
)
def test_bad_weights_are_refused_with_the_row(server, weights, cause):
    reply = server.submit(mixed(60).assign(w=weights), weight_column="w")
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True), reply.text
