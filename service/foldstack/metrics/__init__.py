"""Every metric, as scikit-learn defines it, on the sample and on all its resamples at once."""

import numpy as np

from foldstack.arrays import Vector
from foldstack.metrics import labels, probabilities, ranking
from foldstack.metrics.base import Answered, Metric

_IN_ORDER: list[Metric] = [
    *labels.METRICS,
    *probabilities.METRICS,
    *ranking.METRICS,
]
METRICS = {metric.name: metric for metric in _IN_ORDER}


def measure(answered: Answered) -> dict[str, Vector]:
    return {name: metric.of(answered) for name, metric in METRICS.items()}


def defined(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
