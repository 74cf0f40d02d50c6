"""Repeated folds, and serving only some of their models."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldstack.runtime.graph import Program
from foldstack.training.search.latency import folds_to_serve
from foldstack.training.stack import member_folds
from tests.support.samples import fit, labelled, member, rare


def test_repeats_average_the_held_out_answers_and_only_the_named_folds_are_served():
    rows = labelled(rare(300, share=0.3))[1]
    logistic = member("logistic_regression", "m") | {"served_folds": [1, 5]}
    stack = fit(rows, members=[logistic], folds=3, repeats=2, final_fit="average_folds")
    folds = member_folds(stack.recipe, rows, 0)
    assert len({tuple(fold.held) for fold in folds}) == 6
    held_out, answers = np.zeros((len(rows), 2)), []
    for fitted, held in folds:
        theirs = make_pipeline(StandardScaler(), LogisticRegression())
        theirs.fit(rows.matrix[fitted], rows.targets[fitted])
        answers.append(theirs.predict_proba(rows.matrix))
        held_out[held] += answers[-1][held] / 2
    np.testing.assert_allclose(stack.member_outputs["m"], held_out, atol=1e-6)
    served = Program(stack.graphs.members["m"])(rows.matrix)
    np.testing.assert_allclose(served, (answers[1] + answers[5]) / 2, atol=1e-6)


def test_a_quick_stack_serves_every_fold():
    assert (
        folds_to_serve(np.array([0.9, 0.1]), np.array([1.0, 1.0]), 6, 1000) == [list(range(6))] * 2
    )


def test_light_and_slow_members_serve_the_fewest_folds():
    shares, latencies = np.array([0.6, 0.15, 0.15, 0.1]), np.array([8.0, 1, 30, 8])
    heavy, quick, slow, light = map(len, served := folds_to_serve(shares, latencies, 6, 1000))
    assert heavy > light >= 1
    assert quick > slow >= 1
    assert set().union(*served) == set(range(6))
    assert sum(map(len, folds_to_serve(shares, latencies, 6, 20))) > sum(map(len, served))
