"""Each learner's export against the estimator that it was made from."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from foldstack.arrays import Encoded
from foldstack.runtime.graph import Node, Program, flatten
from foldstack.runtime.stack import Stack, StackGraphs
from foldstack.schemas.recipes import Member
from foldstack.training.learners import LEARNERS, FitInput, learner_for
from foldstack.training.learners.statistical import Statistical
from foldstack.training.preprocessing import fit_preprocessing
from foldstack.training.stacking.recipes import make_member_spec
from tests.support.samples import amounts, labelled, member, mixed

GAPS = {"preprocessing": "ordinal"}
MEMBERS = [
    member("logistic_regression"),
    member("linear_regression"),
    member("svm"),
    member("svm", kernel="linear"),
    member("svm", gamma="auto"),
    member("knn", weights="distance"),
    *(member("mlp", activation=a, max_iter=10) for a in ("relu", "tanh", "logistic")),
    member("averaged_network", max_iter=5),
    member("averaged_network", max_iter=5, whitening=0.5, optimizer="muon"),
    member("averaged_network", max_iter=5, curves=3, scaling=5, activation="smooth_relu"),
    member("averaged_network", max_iter=5, curves=2, smoothness=1, whitening=0.5),
    member("tuned_logistic", focus=1),
    member("kernel_logistic", landmarks=50),
    member("kernel_logistic", landmarks=50, kernel="rbf", whitening=0.5, focus=1),
    member("symmetric_boosting", n_estimators=20),
    member("lightgbm", n_estimators=25) | {"preprocessing": "engineered"},
    member("lightgbm", n_estimators=25) | {"preprocessing": "grouped"},
    member("naive_bayes"),
    member("naive_bayes", distribution="gaussian"),
    member("decision_tree"),
    member("decision_tree") | GAPS,
    member("random_forest", n_estimators=10),
    member("random_forest", n_estimators=10, max_depth=5) | GAPS,
    member("extra_trees", n_estimators=10) | GAPS,
    member("lightgbm", n_estimators=25, min_data_per_group=5, cat_smooth=1),
    member("lightgbm", n_estimators=25, extra_trees=True, subsample=0.7),
    member("lightgbm", n_estimators=3, min_child_samples=5000),
    member("adaboost", n_estimators=10),
    member("adaboost", n_estimators=5) | {"base": {"algorithm": "logistic_regression"}},
    *(
        member("bagging", n_estimators=3, max_samples=0.5, max_features=0.6)
        | {"base": {"algorithm": base}}
        for base in ("decision_tree", "knn", "svm", "lightgbm")
    ),
]


MEMBERS += [member("ridge", focus=1), member("kernel_ridge", landmarks=50)]
OF_CLASSES = [each for each in MEMBERS if learner_for(each["algorithm"], "classification")]
OF_AMOUNTS = [
    each
    for each in MEMBERS
    if all(learner_for(e["algorithm"], "regression") for e in (each, each.get("base", each)))
]
OF_AMOUNTS += [
    member(algorithm, loss=loss, **params)
    for loss in ("absolute_error", "poisson", "tweedie", "gamma")
    for algorithm, params in (
        ("lightgbm", {"n_estimators": 10}),
        ("symmetric_boosting", {"n_estimators": 10}),
        ("averaged_network", {"max_iter": 3}),
        ("ridge", {}),
    )
]
CASES = [(spec, classes) for spec in OF_CLASSES for classes in (2, 4)]
CASES += [(spec, None) for spec in OF_AMOUNTS]


def test_every_member_algorithm_is_covered():
    members = {name for name, learner in LEARNERS.items() if "member" in learner.roles}
    forecasters = {name for name in members if issubclass(LEARNERS[name], Statistical)}
    assert {each["algorithm"] for each, _ in CASES} == members - forecasters


@cache
def rows_with(classes):
    return labelled(mixed(800, classes) if classes else amounts(800))[1]


def at_thresholds(graph, features):
    """Rows whose values lie on, just under and just over the trees' thresholds."""
    probes = []
    for params in (step["params"] for step in graph if step["op"] == "trees"):
        if len(params["categorical"]) != features.shape[1]:
            continue
        slots = params["nodes"][:, 1] & 0xFFFFFFFF
        for node in np.flatnonzero(slots)[:300]:
            column = (int(slots[node]) - 1) // 2
            cut = params["nodes"][node, 0].view(np.float64)
            if not params["categorical"][column] and abs(cut) < 1e30:
                near = np.float32(cut)
                for value in (*np.nextafter(cut, [-np.inf, np.inf]), cut, near):
                    probes.append(features[node % 20 :: 60].copy())
                    probes[-1][:, column] = value
    return probes


@pytest.mark.parametrize(
    ("spec", "classes"), CASES, ids=lambda c: c["algorithm"] if isinstance(c, dict) else c
)
def test_the_runtime_equals_the_estimator(spec, classes):
    rows = rows_with(classes)
    spec, train, awkward = (
        make_member_spec(Member(**spec), rows.task),
        rows.take(np.arange(600)),
        rows.matrix[600:].copy(),
    )
    random = np.random.default_rng(0)
    awkward[random.random(awkward.shape) < 0.1] = np.nan
    awkward[::7, rows.columns_of("category")] = -1
    awkward[::11, 0] = 1e6

    transform, features = fit_preprocessing(spec.preprocessing, train, 0, False, spec.generates)
    train = replace(train, matrix=features, task=train.task.with_loss(spec.learner.own_loss))
    given = FitInput(train, transform.categorical, 0, spec.base)
    model, source = spec.learner.fit(given), Node()
    graph = flatten(model.export(source), [source])
    probes = np.vstack([transform(awkward), *at_thresholds(graph, transform(awkward))])
    expected, program = model.predict(probes), Program(graph)
    within = {"atol": 1e-6, "rtol": 0} if classes else {"rtol": 1e-6}

    np.testing.assert_allclose(program(probes), expected, **within)
    stack = Stack(StackGraphs({"m": graph}, flatten(Node("mean", [source]), [Node(), source])))
    planned = [stack.score(Encoded(probes[at : at + 20])) for at in range(0, len(probes), 20)]
    np.testing.assert_allclose(np.vstack([each.outputs for each in planned]), expected, **within)
    np.testing.assert_allclose(program(probes[:20]), expected[:20], **within)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_neighbours_equal_scikit_learns_where_no_distances_tie(weights):
    _, rows = labelled(mixed(1500, 3))
    transform, features = fit_preprocessing("standard", rows, 0)
    train = replace(rows, matrix=features).take(np.arange(1200))
    ours = LEARNERS["knn"](weights=weights).fit(FitInput(train, transform.categorical, 0))
    theirs = KNeighborsClassifier(weights=weights).fit(train.matrix, train.targets)
    new = features[1200:]
    np.testing.assert_allclose(ours.predict(new), theirs.predict_proba(new), atol=1e-6)


def test_a_tie_between_neighbours_goes_to_the_earliest_row():
    _, rows = labelled(mixed(200))
    matrix = np.tile([[1.0, 0], [0, 1], [-1, 0], [0, -1]], (50, 1))
    tied = replace(rows, matrix=matrix, targets=np.array([1, 1, 1] + [0] * 197))
    memory = LEARNERS["knn"](n_neighbors=3).fit(FitInput(tied, np.zeros(2, bool), 0))
    assert memory.predict(np.zeros((1, 2))).tolist() == [[0, 1]]
