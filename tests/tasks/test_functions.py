"""Functions and scorers as metrics. The oracle is scikit-learn's scorer on its own estimator."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, make_scorer

from foldstack.errors import InvalidInput
from foldstack.evaluation.entries import Answers
from foldstack.evaluation.intervals import interval_of
from foldstack.tasks.classification import thresholds
from foldstack.tasks.classification.metrics import METRICS
from foldstack.tasks.classification.predicting import ClassTarget
from foldstack.tasks.classification.truth import ClassTruth
from foldstack.tasks.functions import MetricFunction, probed
from tests.support.samples import amounts, labelled, mixed, rare


def classified(labels, weights=None, frame=None):
    """Return an estimator with its rows, and its answers with the classes in the given order."""
    frame = mixed(200, len(labels)) if frame is None else frame
    codes = np.unique(frame.y, return_inverse=True)[1]
    X, y = frame[["a", "b"]], np.array(labels)[codes]
    estimator = LogisticRegression().fit(X, y)
    outputs = estimator.predict_proba(X)[:, np.searchsorted(estimator.classes_, labels)]
    names = list(map(str, labels))
    target = ClassTarget("y", names, names[1] if len(names) == 2 else None, labels)
    truth = ClassTruth(codes, names, target.positive, weights=weights)
    return (estimator, X, y), target, Answers.of(target, outputs).against(truth)


def of_amounts(function, shift=0):
    rows = labelled(amounts(200).assign(y=lambda own: own.y + shift))[1]
    return probed(MetricFunction(function), rows.task.target, rows.truth)


@pytest.mark.parametrize(
    ("labels", "given", "oracle"),
    [
        ([1, 0], get_scorer("average_precision"), None),
        (["z", "a"], get_scorer("roc_auc"), None),
        ([False, True], get_scorer("neg_brier_score"), None),
        (["b", "c", "a"], get_scorer("neg_log_loss"), None),
        (["b", "c", "a"], get_scorer("roc_auc_ovr"), None),
        ([5, 10, 2], get_scorer("top_k_accuracy"), None),
        (["z", "a"], get_scorer("f1_macro"), None),
        (["z", "a"], make_scorer(metrics.fbeta_score, beta=3, pos_label="z"), None),
        (["z", "a"], get_scorer("f1"), make_scorer(metrics.f1_score, pos_label="a")),
        (["z", "a"], metrics.log_loss, get_scorer("neg_log_loss")),
        ([0, 1], metrics.roc_auc_score, get_scorer("roc_auc")),
        ([0, 1], metrics.average_precision_score, get_scorer("average_precision")),
        ([0, 1], metrics.brier_score_loss, get_scorer("neg_brier_score")),
        ([5, 10, 2], partial(metrics.f1_score, average="macro"), get_scorer("f1_macro")),
    ],
)
def test_a_function_scores_as_a_scorer_would_and_in_its_direction(labels, given, oracle):
    weights = np.random.default_rng(0).uniform(0.2, 3, 200)
    fitted, target, answered = classified(labels, weights)
    metric = probed(MetricFunction(given), target, answered.truth)
    expected = (oracle or given)(*fitted, sample_weight=weights)
    assert metric.merit(metric.of(answered)[0]) == pytest.approx(expected)
    assert metric.name not in METRICS


@pytest.mark.parametrize(
    ("function", "is_a_loss", "stand_in"),
    [
        (metrics.mean_squared_error, True, "rmse"),
        (metrics.explained_variance_score, False, "rmse"),
        (get_scorer("neg_mean_absolute_error"), True, "mae"),
        (lambda y, p: -np.abs(y - p).sum(), False, "mae"),
        (metrics.mean_absolute_percentage_error, True, "mape"),
        (metrics.mean_squared_log_error, True, "rmsle"),
    ],
)
def test_a_regression_is_fitted_for_the_loss_that_suits_the_function(function, is_a_loss, stand_in):
    metric = of_amounts(function)
    assert (metric.lower_is_better, metric.stand_in) == (is_a_loss, stand_in)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, p: 1 / 0, "failed .ZeroDivisionError"),
        (lambda y, p: np.nan, "returned nan"),
        (lambda y, p: y - p, "one finite number"),
        (metrics.mean_squared_log_error, "failed .ValueError"),
        (metrics.accuracy_score, "set `task`"),
        (lambda y, p: np.mean(y - p), "direction is unknown"),
        (lambda y, p: 1, "direction is unknown"),
        (make_scorer(metrics.mean_squared_error), "`greater_is_better` to False"),
        (get_scorer("roc_auc"), "has only 'predict'"),
    ],
)
def test_a_function_that_cannot_serve_is_refused(function, message):
    with pytest.raises(InvalidInput, match=message):
        of_amounts(function, shift=-500)


def test_a_function_must_say_whose_probability_it_wants_where_that_is_in_doubt():
    def brier(y, y_prob, pos_label="a"):
        return np.mean(((y == pos_label) - y_prob) ** 2)

    fitted, target, answered = classified(["z", "a"])
    metric = probed(MetricFunction(brier), target, answered.truth)
    expected = make_scorer(metrics.brier_score_loss, response_method="predict_proba", pos_label="a")
    assert metric.lower_is_better
    assert metric.of(answered)[0] == pytest.approx(expected(*fitted))
    with pytest.raises(InvalidInput, match=r"is 'a', but .* expect 'z'.*`pos_label`"):
        probed(MetricFunction(lambda y, y_prob: brier(y, y_prob)), target, answered.truth)


def test_weights_are_never_dropped_in_silence():
    _, target, answered = classified([0, 1], np.arange(1.0, 201))
    with pytest.raises(InvalidInput, match="`sample_weight`"):
        probed(MetricFunction(lambda y, p: np.mean(y == p)), target, answered.truth)


def test_a_function_that_ignores_one_kind_of_mistake_is_degenerate():
    _, target, answered = classified([0, 1])
    specificity = partial(metrics.recall_score, pos_label=0)
    found = [
        probed(MetricFunction(each), target, answered.truth).is_degenerate
        for each in (specificity, metrics.precision_score, metrics.f1_score)
    ]
    assert found == [True, True, False]


def test_a_functions_threshold_and_interval_are_close_to_those_of_its_built_in_twin():
    (_, _, y), target, answered = classified([0, 1], frame=rare(3000))
    truth, outputs = answered.truth, answered.outputs
    twins = probed(MetricFunction(metrics.f1_score), target, truth), METRICS["f1"]
    cuts = [thresholds.for_metric(each, outputs, truth) for each in twins]
    own, exact, plain = (metrics.f1_score(y, outputs[:, 1] > cut) for cut in (*cuts, 0.5))
    assert own == pytest.approx(exact, abs=0.02)
    assert own > plain + 0.05
    drawn = Answers.of(target, outputs).against(truth, truth.resampled(200))
    ends = [list(dict(interval_of(each, drawn)).values()) for each in twins]
    assert ends[0] == pytest.approx(ends[1], abs=0.03)
