"""The scores at each threshold: as curves, thinned to what a plot can show, and as a table."""

import numpy as np

from foldstack.arrays import Mask, Matrix, Vector
from foldstack.schemas.decisions import DecisionRule
from foldstack.schemas.reports import Curve, ThresholdScores
from foldstack.tasks.classification.metrics.probabilities import CALIBRATION_BINS, calibration_bins
from foldstack.tasks.classification.metrics.threshold_curve import ThresholdCurve
from foldstack.tasks.metrics import Truth, defined

_MOST_POINTS = 80
_MOST_CLASSES = 8
_TABLED_SHARES = (0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75)


def curves(truth: Truth, probabilities: Matrix) -> list[Curve]:
    """Return one-vs-rest curves for the positive class, or else for the most frequent classes."""
    sizes = np.bincount(truth.labels, minlength=len(truth.classes))
    commonest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    return [
        Curve(
            kind=kind,
            label=truth.classes[c],
            x=x.round(6).tolist(),
            y=y.round(6).tolist(),
            thresholds=thresholds.tolist(),
        )
        for c in (commonest if truth.positive is None else [truth.positive])
        if 0 < sizes[c] < len(truth)
        for kind, x, y, thresholds in _points(probabilities[:, c], truth.labels == c, truth.weights)
    ]


def threshold_table(
    truth: Truth, probabilities: Matrix, in_use: float | None, rule: DecisionRule | None
) -> list[ThresholdScores]:
    """Score the threshold that is in use, and those that flag round shares of the rows."""
    if truth.positive is None or not (is_positive := truth.labels == truth.positive).any():
        return []
    curve = ThresholdCurve.of(probabilities[:, truth.positive], is_positive, truth.weights)
    in_use = 0.5 if in_use is None else in_use
    places = np.searchsorted(curve.share, np.array(_TABLED_SHARES) + 1e-12, "right") - 1
    curve = curve.at(np.unique([in_use, *curve.thresholds[places[places > 0]]])[::-1])
    misses = curve.positives - curve.true_positives
    base_rate = curve.positives / (curve.positives + curve.negatives)
    costs = np.full(len(misses), np.nan)
    if rule and rule.false_positive_cost and rule.false_negative_cost:
        costs = rule.false_positive_cost * curve.false_positives + rule.false_negative_cost * misses
    return [
        ThresholdScores(
            threshold=threshold,
            in_use=threshold == in_use,
            share=curve.share[at],
            true_positives=curve.true_positives[at],
            false_positives=curve.false_positives[at],
            false_negatives=misses[at],
            recall=curve.recall[at],
            precision=defined(curve.precision[at]),
            lift=defined(curve.precision[at] / base_rate),
            cost=defined(costs[at]),
        )
        for at, threshold in enumerate(curve.thresholds.tolist())
    ]


def _points(
    scores: Vector, truth: Mask, weights: Vector | None
) -> list[tuple[str, Vector, Vector, Vector]]:
    curve = ThresholdCurve.of(scores, truth, weights)
    recall, thresholds = curve.recall, curve.thresholds
    fallout = curve.false_positives / curve.negatives
    kept = np.arange(len(recall))
    if len(kept) > _MOST_POINTS:  # Evenly spaced along the ROC curve.
        kept = np.unique(np.searchsorted(recall + fallout, np.linspace(0, 2, _MOST_POINTS)))
    weights = np.ones(len(scores)) if weights is None else weights
    sizes, forecast, observed = (
        np.bincount(calibration_bins(scores), weights * each, CALIBRATION_BINS)
        for each in (1, scores, truth)
    )
    used = sizes > 0
    return [
        ("roc", fallout[kept], recall[kept], thresholds[kept]),
        ("precision_recall", recall[kept[1:]], curve.precision[kept[1:]], thresholds[kept[1:]]),
        ("calibration", forecast[used] / sizes[used], observed[used] / sizes[used], np.empty(0)),
        ("gain", curve.share[kept], recall[kept], thresholds[kept]),
    ]
