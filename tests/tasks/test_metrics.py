from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from foldstack.evaluation import paired
from foldstack.evaluation.entries import Answers
from foldstack.evaluation.intervals import interval_of
from foldstack.evaluation.report import StackAnswers, evaluate_stacks
from foldstack.schemas.reports import Comparison
from foldstack.tasks.classification.curves import curves
from foldstack.tasks.classification.metrics import METRICS
from foldstack.tasks.classification.truth import ClassTruth
from foldstack.tasks.metrics import Answered
from foldstack.tasks.resampling import Resamples


class Weighted:
    """scikit-learn's metrics, each with these weights."""

    def __init__(self, weights):
        self.weights = weights

    def __getattr__(self, name):
        return partial(getattr(metrics, name), sample_weight=self.weights)


def noisy(random, labels, classes, skill=1.5):
    odds = np.exp(random.normal(size=(len(labels), classes)) + skill * np.eye(classes)[labels])
    return odds / odds.sum(axis=1, keepdims=True)


def scikit_learn_metrics(labels, probabilities, positive, weights):
    sk = Weighted(weights)
    choices, classes = probabilities.argmax(axis=1), range(probabilities.shape[1])
    ranked = classes if positive is None else [positive]
    expected = {
        "accuracy": sk.accuracy_score(labels, choices),
        "balanced_accuracy": sk.balanced_accuracy_score(labels, choices),
        "mcc": sk.matthews_corrcoef(labels, choices),
        "hamming_loss": sk.hamming_loss(labels, choices),
        "log_loss": sk.log_loss(labels, probabilities),
        "brier": sk.brier_score_loss(labels, probabilities),
        "roc_auc": np.mean([sk.roc_auc_score(labels == c, probabilities[:, c]) for c in ranked]),
        "average_precision": np.mean(
            [sk.average_precision_score(labels == c, probabilities[:, c]) for c in ranked]
        ),
    }
    endings = {f"_{average}": {"average": average} for average in ("macro", "weighted", "micro")}
    for ending, how in (
        endings | ({} if positive is None else {"": {"pos_label": positive}})
    ).items():
        for name in ("precision", "recall", "jaccard"):
            expected[name + ending] = getattr(sk, f"{name}_score")(labels, choices, **how)
        for name, beta in {"f0_5": 0.5, "f1": 1, "f2": 2}.items():
            expected[name + ending] = sk.fbeta_score(labels, choices, beta=beta, **how)
    return expected


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (2, 1), (5, None)])
def test_metrics_equal_scikit_learns_on_the_sample_and_on_a_resample(
    classes, positive, ties, weighted
):
    random = np.random.default_rng(0)
    labels = random.integers(0, classes, 300)
    probabilities = noisy(random, labels, classes)
    if ties:
        probabilities = random.multinomial(4, probabilities) / 4
    weights = random.lognormal(3, 1, 300) if weighted else np.ones(300)
    resamples = Resamples(300, draws=1, weights=weights)
    truth = ClassTruth(labels, list("abcde"[:classes]), positive)
    ours = METRICS.measure(Answered(truth, probabilities, probabilities.argmax(axis=1), resamples))
    for draw in (0, 1):
        rows = np.repeat(np.arange(300), resamples.counts[resamples.block_of_row, draw].astype(int))
        expected = scikit_learn_metrics(labels[rows], probabilities[rows], positive, weights[rows])
        assert {name: ours[name][draw] for name in expected} == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
def test_curves_equal_scikit_learns_and_their_thresholds_give_their_points(weighted):
    random = np.random.default_rng(1)
    labels = random.integers(0, 2, 70)
    probabilities = noisy(random, labels, 2).round(2).clip(0.01, 0.99)
    weights = random.lognormal(size=70) if weighted else None
    truth, scores = ClassTruth(labels, ["a", "b"], 1, weights=weights), probabilities[:, 1]
    roc, precision_recall, _, gain = curves(truth, probabilities)
    sk = Weighted(weights)
    fallout, recall, _ = sk.roc_curve(labels, scores, drop_intermediate=False)
    np.testing.assert_allclose([roc.x, roc.y], [fallout, recall], atol=1e-6)
    precision = sk.precision_recall_curve(labels, scores)[0][-2::-1]
    np.testing.assert_allclose(precision_recall.y, precision, atol=1e-6)
    for share, caught, threshold in zip(gain.x, gain.y, gain.thresholds, strict=True):
        expected = (
            np.average(scores > threshold, weights=weights),
            sk.recall_score(labels, scores > threshold),
        )
        assert (share, caught) == pytest.approx(expected, abs=1e-6)


def test_the_calibration_curve_and_error_equal_scikit_learns():
    random = np.random.default_rng(1)
    labels = random.integers(0, 2, 70)
    probabilities, truth = noisy(random, labels, 2), ClassTruth(labels, ["a", "b"], 1)
    calibration = curves(truth, probabilities)[2]
    scores = probabilities[:, 1]
    expected = calibration_curve(labels, scores, n_bins=10)
    np.testing.assert_allclose([calibration.y, calibration.x], expected, atol=1e-6)

    choices, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    observed, claimed = calibration_curve(choices == labels, confidence, n_bins=10)
    error = np.average(abs(observed - claimed), weights=np.histogram(confidence, 5, (0.5, 1))[0])
    ours = METRICS.measure(Answered(truth, probabilities, choices, Resamples(70, 0)))[
        "calibration_error"
    ]
    assert ours[0] == pytest.approx(error)


def test_mcnemars_test_equals_scipys_binomial_test():
    a, b = np.random.default_rng(0).random((2, 200)) < [[0.8], [0.7]]
    expected = stats.binomtest((a & ~b).sum(), (a != b).sum()).pvalue
    assert paired.mcnemar(a, b)["p_value"] == pytest.approx(expected)


def test_the_t_tests_equal_scipys_and_nadeau_and_bengios():
    a, b = np.random.default_rng(0).normal([[0.82], [0.81]], 0.01, (2, 5))
    ours, plain = paired.corrected_t(a - b, 1 / 4), stats.ttest_rel(a, b)
    assert (ours["uncorrected_statistic"], ours["uncorrected_p_value"]) == pytest.approx(plain[:2])
    assert ours["p_value"] == pytest.approx(2 * stats.t.sf(abs(plain.statistic) / 1.5, 4))


@pytest.mark.parametrize(("gap", "p_value"), [(0, 1), (0.01, None)])
def test_folds_with_no_variance_give_a_reason_and_no_verdict(gap, p_value):
    comparison = Comparison(
        a="a", b="b", metric="accuracy", **paired.corrected_t(np.full(5, gap), 0.25)
    )
    paired.adjust([comparison])
    assert (comparison.p_value, comparison.significant) == (p_value, False)
    assert "every fold" in comparison.note


@pytest.mark.parametrize("count", [500, 6000])
def test_the_paired_bootstrap_agrees_with_scipys(count):
    differences = np.random.default_rng(0).normal(0.05, 1, count)
    resamples = Resamples(count, 1000)
    ours = paired.paired_bootstrap(resamples.total(differences) / resamples.sizes, resamples.blocks)
    error = stats.bootstrap((differences,), np.mean, n_resamples=1000, method="basic", rng=0)
    assert ours["statistic"] == pytest.approx(differences.mean() / error.standard_error, rel=0.1)


def test_holms_adjustment_steps_down():
    comparisons = [
        Comparison(a="a", b="b", metric="m", difference=0, test="t", p_value=p)
        for p in (0.01, 0.04, 0.03, 0.005)
    ]
    paired.adjust(comparisons)
    assert [each.p_adjusted for each in comparisons] == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert [each.significant for each in comparisons] == [True, False, False, True]


def answers(name, probabilities):
    own = Answers(probabilities, probabilities.argmax(axis=1))
    return StackAnswers(name, own, {"m": own}, own, {}, {"m": 1}, "m")


@pytest.mark.parametrize("copies", [1, 5])
def test_equally_good_models_are_seldom_called_different(copies):
    """Only the three tests between the two stacks are adjusted, which is the least forgiving."""
    random, runs, alarms = np.random.default_rng(0), 300, 0
    for _ in range(runs):
        labels = random.integers(0, 2, 150)
        groups = np.repeat(np.arange(150), copies)
        truth = ClassTruth(labels[groups], ["a", "b"], 1, groups if copies > 1 else None)
        resamples = Resamples(len(groups), 200, truth.groups)
        a, b = (noisy(random, labels, 2)[groups] for _ in range(2))
        a, b = (METRICS.measure(Answered(truth, p, p.argmax(axis=1), resamples)) for p in (a, b))
        tests = [
            Comparison(a="a", b="b", metric=m, **paired.paired_bootstrap(a[m] - b[m], 150))
            for m in METRICS.headlines
        ]
        paired.adjust(tests)
        alarms += any(test.significant for test in tests)
    assert alarms / runs <= 0.06


def test_a_whole_report_seldom_finds_a_false_winner_and_does_find_a_real_one():
    random = np.random.default_rng(0)

    def finds_a_winner(skill):
        labels = random.integers(0, 2, 200)
        stacks = [
            answers("a", noisy(random, labels, 2, skill)),
            answers("b", noisy(random, labels, 2)),
        ]
        findings = evaluate_stacks(ClassTruth(labels, ["x", "y"], 1), stacks, "log_loss")
        return any(each.significant for each in findings.comparisons if each.b == "b")

    assert sum(finds_a_winner(1.5) for _ in range(60)) <= 3
    assert all(finds_a_winner(3) for _ in range(3))


def test_the_summary_points_out_when_metrics_disagree():
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, 2000)
    timid = 0.5 + (noisy(random, labels, 2, 3) - 0.5) / 100
    stacks = [answers("timid", timid), answers("bold", noisy(random, labels, 2))]
    summary = evaluate_stacks(ClassTruth(labels, ["x", "y"], 1), stacks, "log_loss").summary
    assert summary.startswith("bold beats timid on log loss")
    assert "unlikely to be chance" in summary
    assert summary.endswith("bold is best on log loss; timid is best on accuracy and ROC AUC.")


@pytest.mark.parametrize("wrong", [0, 3, 60])
def test_the_interval_of_an_accuracy_is_about_scipys_exact_one(wrong):
    labels = np.arange(200) % 2
    choices = np.where(np.arange(200) < wrong, 1 - labels, labels)
    answered = Answered(
        ClassTruth(labels, ["a", "b"], 1), np.eye(2)[choices], choices, Resamples(200, 1000)
    )
    ours, exact = (
        interval_of(METRICS["accuracy"], answered),
        stats.binomtest(200 - wrong, 200).proportion_ci(),
    )
    assert (ours.low, ours.high) == pytest.approx(exact, abs=0.02 if not wrong else 0.005)
