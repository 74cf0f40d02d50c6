"""Every metric, as scikit-learn defines it, on the sample and on all its resamples at once."""

from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Integers, Matrix
from foldstack.evaluation.ranking import ranking_scores
from foldstack.evaluation.resampling import Resamples

CALIBRATION_BINS = 10
LOWER_IS_BETTER = frozenset({"log_loss", "brier", "calibration_error", "hamming_loss"})
POSITIVE_CLASS_METRICS = ("precision", "recall", "f0_5", "f1", "f2", "jaccard")


@dataclass
class Truth:
    labels: Integers
    classes: list[str]
    positive: int | None
    groups: Integers | None = None


@dataclass
class Measures:
    """The last axis runs over the resamples. NaN stands for undefined."""

    overall: dict[str, Matrix]
    by_class: dict[str, Matrix]


def measure(
    truth: Truth, probabilities: Matrix, choices: Integers, resamples: Resamples
) -> Measures:
    with np.errstate(divide="ignore", invalid="ignore"):
        measures = _label_measures(truth, choices, resamples)
        measures.overall |= _probability_measures(truth, probabilities, resamples)
        classes = range(len(truth.classes)) if truth.positive is None else [truth.positive]
        ranked = np.array(
            [ranking_scores(probabilities[:, c], truth.labels == c, resamples) for c in classes]
        )
        means = np.nansum(ranked, axis=0) / (~np.isnan(ranked)).sum(axis=0)
    measures.overall["roc_auc"], measures.overall["average_precision"] = means
    measures.by_class["roc_auc"] = np.resize(ranked[:, 0], measures.by_class["f1"].shape)
    return measures


def _label_measures(truth: Truth, choices: Integers, resamples: Resamples) -> Measures:
    classes, size = len(truth.classes), resamples.sizes
    actual = resamples.totals_by(truth.labels, classes)
    predicted = resamples.totals_by(choices, classes)
    hits = resamples.totals_by(choices, classes, choices == truth.labels)
    right = hits.sum(axis=0)
    spread = (size**2 - (predicted**2).sum(axis=0)) * (size**2 - (actual**2).sum(axis=0))
    overall = {
        "accuracy": right / size,
        "balanced_accuracy": np.nansum(hits / actual, axis=0) / (actual > 0).sum(axis=0),
        "mcc": (right * size - (predicted * actual).sum(axis=0)) / np.sqrt(spread),
        "hamming_loss": 1 - right / size,
    }
    by_class, micro = _ratios(hits, predicted, actual), _ratios(right, size, size)
    for name, values in by_class.items():
        overall[name] = size * np.nan if truth.positive is None else values[truth.positive]
        # Like scikit-learn: over the classes that occur or are predicted, undefined ones as 0.
        overall[f"{name}_macro"] = np.nansum(values, axis=0) / (actual + predicted > 0).sum(axis=0)
        overall[f"{name}_weighted"] = np.nansum(values * actual, axis=0) / size
        overall[f"{name}_micro"] = micro[name]
    return Measures(overall, by_class)


def _ratios(hits: Matrix, predicted: Matrix, actual: Matrix) -> dict[str, Matrix]:
    def f_score(beta: float) -> Matrix:
        return (1 + beta**2) * hits / (beta**2 * actual + predicted)

    return {
        "precision": hits / predicted,
        "recall": hits / actual,
        "f0_5": f_score(0.5),
        "f1": f_score(1),
        "f2": f_score(2),
        "jaccard": hits / (predicted + actual - hits),
    }


def _probability_measures(
    truth: Truth, probabilities: Matrix, resamples: Resamples
) -> dict[str, Matrix]:
    own = probabilities[np.arange(len(probabilities)), truth.labels]
    tiny = np.finfo(np.float64).eps
    squares = (probabilities**2).sum(axis=1) - 2 * own + 1
    confidence = probabilities.max(axis=1)
    overconfidence = confidence - (probabilities.argmax(axis=1) == truth.labels)
    gaps = resamples.totals_by(calibration_bins(confidence), CALIBRATION_BINS, overconfidence)
    totals = {
        "log_loss": resamples.total(-np.log(np.clip(own, tiny, 1 - tiny))),
        "brier": resamples.total(squares / 2 if len(truth.classes) == 2 else squares),
        "calibration_error": np.abs(gaps).sum(axis=0),
    }
    return {name: total / resamples.sizes for name, total in totals.items()}


def calibration_bins(probabilities: Matrix) -> Integers:
    return np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], probabilities)


def merit(metric: str, value: float | None) -> float:
    """Higher is better, whatever the metric."""
    if value is None:
        return -np.inf
    return -value if metric in LOWER_IS_BETTER else value


def defined(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
