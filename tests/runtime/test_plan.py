"""A stack's compiled plan. The oracle is its graphs, run operator by operator."""

import numpy as np
import pytest

from foldstack.arrays import Encoded
from foldstack.runtime import forest, plan
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Node, Program, flatten
from foldstack.runtime.stack import Stack, StackGraphs
from foldstack.training.preprocessing.steps import Steps
from tests.support.samples import fit, labelled, member, mixed


@pytest.fixture(scope="module")
def trained():
    """Trees of two kinds, trees above trees, and operators that a plan calls from Python."""
    _, rows = labelled(mixed(500, 3))
    members = [
        member("lightgbm", n_estimators=15, min_data_per_group=5) | {"preprocessing": "engineered"},
        member("knn"),
        member("extra_trees", n_estimators=3) | {"preprocessing": "ordinal"},
        member("averaged_network", max_iter=2, curves=2),
        member("naive_bayes", distribution="gaussian"),
    ]
    above = [{"members": [member("decision_tree"), member("logistic_regression")]}]
    stack = fit(rows, members=members, layers=above, folds=2, final_fit="average_folds")
    awkward = rows.matrix[:30].copy()
    awkward[np.random.default_rng(0).random(awkward.shape) < 0.2] = np.nan
    awkward[::5, rows.columns_of("category")] = -1
    return stack.graphs, awkward


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [(plan, "_MOST_STEPS", 10**6), (plan, "_MOST_STEPS", 0), (forest, "MOST_NODES", 1000)],
    ids=["whole", "too large for a plan", "too many trees for the forest"],
)
def test_a_few_rows_get_the_answers_of_the_graphs(trained, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    graphs, rows = trained
    members = [Program(graph)(rows) for graph in graphs.members.values()]
    expected, stack = [Program(graphs.upper)(rows, *members), *members], Stack(graphs)
    for chosen in slice(0, 1), slice(3, 30):
        scores = stack.score(Encoded(rows[chosen]))
        for ours, theirs in zip([scores.outputs, *scores.members], expected, strict=True):
            np.testing.assert_allclose(ours, theirs[chosen], atol=1e-12, rtol=0)


def test_steps_that_look_alike_are_shared_only_if_they_are_equal():
    def graph(x, y, b, table):
        steps = Steps.over(3)
        steps.emit(steps.add(Step.LOOKUP, steps.add(Step.SUM, x, y, a=1, b=b), table=table))
        return steps.transform().graph

    own = [(0, 1, 1, [5, 6, 7]), (0, 2, 1, [5, 6, 7]), (0, 1, 2, [5, 6, 7]), (0, 1, 1, [5, 8, 7])]
    members = {str(at): graph(*each) for at, each in enumerate([*own, own[0]])}
    table, *outputs = (Node() for _ in range(1 + len(members)))
    stack = Stack(StackGraphs(members, flatten(Node("join", outputs), [table, *outputs])))
    assert stack.score(Encoded(np.array([[0.0, 1, 0]]))).outputs.tolist() == [[6, 5, 7, 8, 6]]


def test_a_value_between_two_of_a_table_equals_numpys_interpolation():
    table, positions = [3.0, -1, 4, 10], np.array([-2, 0, 0.25, 1, 2.5, 3, 1e30, np.nan])
    steps = Steps(positions[:, None])
    ours = steps.values(steps.add(Step.BETWEEN, 0, table=table))
    np.testing.assert_allclose(ours, np.interp(positions, range(4), table))
