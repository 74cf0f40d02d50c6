import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.metrics import log_loss

from foldstack.arrays import Encoded
from foldstack.errors import InvalidInput
from foldstack.runtime.stack import Stack
from foldstack.training.learners import LEARNERS, learner_for
from tests.support.oracles import LIGHT
from tests.support.samples import fit, labelled, member, mixed

MEMBERS = [member("logistic_regression"), member("lightgbm", n_estimators=30), member("knn")]
LIGHT |= {name: {"n_estimators": 20} for name in ("random_forest", "extra_trees", "lightgbm")}


@pytest.fixture(scope="module", params=[2, 3])
def split(request):
    _, rows = labelled(mixed(900, request.param))
    return rows.take(np.arange(500)), rows.take(np.arange(500, 900))


def assert_learns(split, **recipe):
    train, test = split
    trained = fit(train, **recipe)
    stack = Stack(trained.graphs)
    probabilities = stack.score(Encoded(test.matrix)).outputs
    canary = stack.score(trained.canary.encoded).outputs
    np.testing.assert_allclose(canary, trained.canary.outputs, atol=1e-6)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (probabilities.argmax(axis=1) == test.targets).mean() > 1 / test.task.outputs + 0.12
    return trained


@pytest.mark.parametrize("algorithm", [a for a in LEARNERS if learner_for(a, "classification")])
def test_every_algorithm_works_as_a_combiner(split, algorithm):
    combiner = {"algorithm": algorithm, "params": LIGHT.get(algorithm, {})}
    assert_learns(split, members=MEMBERS, combiner=combiner, folds=3)


@pytest.mark.parametrize(
    "changes",
    [
        {"scheme": "holdout"},
        {"scheme": "holdout", "final_fit": "average_folds"},
        {"final_fit": "average_folds"},
        {"member_output": "labels"},
        {"passthrough": True},
        {"passthrough": True, "combiner": {"algorithm": "lightgbm"}},
        {"layers": [{"members": [member("logistic_regression"), member("naive_bayes")]}] * 2},
    ],
    ids=str,
)
def test_each_variant_of_the_method_learns(split, changes):
    assert_learns(split, members=MEMBERS, **changes)


def test_a_forest_expands_into_its_trees(split):
    forest = member("random_forest", "tree", n_estimators=6, min_samples_leaf=5) | {"expand": True}
    trained = assert_learns(split, members=[forest])
    assert list(trained.member_outputs) == [f"tree_{number}" for number in range(1, 7)]
    assert len({each.tobytes() for each in trained.member_outputs.values()}) == 6


def test_log_weights_are_the_optimum_that_scipy_finds(split):
    train, _ = split
    combiner = {"algorithm": "log_weights", "params": {"shrinkage": 0}}
    trained = fit(train, members=MEMBERS, combiner=combiner)
    logs = np.log(np.maximum(np.stack(list(trained.member_outputs.values()), axis=2), 1e-5))
    best = minimize(
        lambda weights: log_loss(train.targets, softmax(logs @ weights, axis=1)),
        np.full(3, 0.3),
        bounds=[(0, None)] * 3,
    )
    assert list(trained.weights.values()) == pytest.approx(best.x / best.x.sum(), abs=0.005)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"preset": "nair"}, "Did you mean 'nair2022'"),
        ({"members": [member("svn")]}, "Did you mean 'svm'"),
        ({"members": [member("knn", n_neighbours=3)]}, "Did you mean 'n_neighbors'"),
        (
            {"members": [member("random_forest", n_estimators=10**9)]},
            "`n_estimators` .* to at most 5,000",
        ),
        ({"members": [member("majority_vote")]}, "cannot be a member"),
        ({"members": [member("knn", "x"), member("svm", "x")]}, "'x' is taken"),
        ({"members": [member("knn") | {"expand": True}]}, "can be expanded.*`expand`"),
        ({"members": [member("knn") | {"preprocessing": "native"}]}, "cannot take"),
        ({"members": [member("adaboost") | {"base": {"algorithm": "knn"}}]}, "cannot be a base"),
        ({"members": [member("extra_trees", n_estimators=300) | {"expand": True}]}, "at most 200"),
    ],
)
def test_a_bad_recipe_is_refused_with_the_remedy(recipe, message):
    with pytest.raises(InvalidInput, match=message):
        fit(None, **recipe)
