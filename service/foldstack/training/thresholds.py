"""The metric to optimise, and the decision threshold that a label metric calls for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from foldstack.arrays import Integers, Matrix
from foldstack.labelled.data import TrainingData
from foldstack.labelled.folds import k_folds
from foldstack.runtime.stack import decide

LABEL_METRICS = ("accuracy", "balanced_accuracy", "f1", "mcc")
_CANDIDATES = 400


@dataclass(frozen=True)
class Goal:
    metric: str = "log_loss"
    positive: int | None = None


def tune_decision(
    goal: Goal, probabilities: Matrix, rows: TrainingData, seed: int
) -> tuple[dict[str, Any] | None, Integers]:
    """The stack's decision rule, and each row's class by a rule that was tuned without it."""
    if goal.metric not in LABEL_METRICS or goal.positive is None:
        return None, decide(probabilities, None)

    def tuned_on(chosen: Any) -> dict[str, Any]:
        scores, truth = probabilities[chosen, goal.positive], rows.labels[chosen] == goal.positive
        return {"positive": goal.positive, "threshold": _best_threshold(goal.metric, scores, truth)}

    choices = decide(probabilities, None)
    for fit, held in k_folds(rows, 5, seed):
        choices[held] = decide(probabilities[held], tuned_on(fit))
    return tuned_on(slice(None)), choices


def _best_threshold(metric: str, scores: Matrix, truth: np.ndarray) -> float:
    if truth.all() or not truth.any():
        return 0.5
    thresholds = np.linspace(0, 1, _CANDIDATES + 1)[1:-1] ** 2
    thresholds = np.union1d(thresholds / 2, 1 - thresholds / 2)
    positives, negatives = np.sort(scores[truth]), np.sort(scores[~truth])
    misses = np.searchsorted(positives, thresholds, "right").astype(float)
    rejections = np.searchsorted(negatives, thresholds, "right").astype(float)
    hits, alarms = len(positives) - misses, len(negatives) - rejections
    if metric == "accuracy":
        quality = hits + rejections
    elif metric == "balanced_accuracy":
        quality = hits / len(positives) + rejections / len(negatives)
    elif metric == "f1":
        quality = 2 * hits / (2 * hits + alarms + misses)
    else:
        spread = np.sqrt(np.maximum((hits + alarms) * (misses + rejections), 1))
        quality = (hits * rejections - alarms * misses) / spread
    # The sharpest peak is partly luck, and the middle of a broad one carries over better.
    smoothed = uniform_filter1d(quality, _CANDIDATES // 20, mode="nearest")
    return float(np.median(thresholds[smoothed >= smoothed.max() - 1e-9]))
