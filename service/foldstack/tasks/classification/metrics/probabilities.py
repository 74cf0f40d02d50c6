"""The metrics of the probabilities themselves."""

import math

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.tasks.metrics import Answered, Metric

CALIBRATION_BINS = 10
_LEAST_PROBABILITY = np.finfo(np.float64).eps


def log_losses(probabilities: Matrix, labels: Integers) -> Vector:
    """Return the log loss of each row."""
    own = probabilities[np.arange(len(labels)), labels]
    return -np.log(np.clip(own, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


def calibration_bins(probabilities: Vector) -> Integers:
    return np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], probabilities)


def _log_loss(answered: Answered) -> Vector:
    return answered.resamples.mean(log_losses(answered.outputs, answered.truth.labels))


def brier_losses(answered: Answered) -> Vector:
    """Return the Brier score of each row."""
    probabilities, truth = answered.outputs, answered.truth
    own = probabilities[np.arange(len(probabilities)), truth.labels]
    squares = (probabilities**2).sum(axis=1) - 2 * own + 1
    return squares / 2 if len(truth.classes) == 2 else squares


def _brier(answered: Answered) -> Vector:
    return answered.resamples.mean(brier_losses(answered))


def _calibration_error(answered: Answered) -> Vector:
    probabilities, resamples = answered.outputs, answered.resamples
    confidence = probabilities.max(axis=1)
    overconfidence = confidence - (probabilities.argmax(axis=1) == answered.truth.labels)
    gaps = resamples.totals_by(calibration_bins(confidence), CALIBRATION_BINS, overconfidence)
    return np.abs(gaps).sum(axis=0) / resamples.sizes


METRICS = [
    Metric("log_loss", "log loss", _log_loss, lower_is_better=True, highest=math.inf),
    Metric("brier", "Brier score", _brier, lower_is_better=True, highest=2),
    Metric(
        "calibration_error",
        "calibration error",
        _calibration_error,
        lower_is_better=True,
        is_degenerate=True,
    ),
]
