"""Every metric, as scikit-learn defines it, on the sample and on all its resamples at once."""

import numpy as np

from foldstack.arrays import Vector
from foldstack.schemas.reports import HEADLINE_METRICS
from foldstack.tasks.metrics import amounts, labels, probabilities, ranking
from foldstack.tasks.metrics.base import Answered, Metric

_IN_ORDER: list[Metric] = [
    *labels.METRICS,
    *probabilities.METRICS,
    *ranking.METRICS,
    *amounts.METRICS,
]
METRICS = {metric.name: metric for metric in _IN_ORDER}


def measure(answered: Answered) -> dict[str, Vector]:
    task = answered.truth.task
    return {name: metric.of(answered) for name, metric in METRICS.items() if metric.task == task}


def tested_with(metric: str) -> list[str]:
    """The headline metrics of its task, and the metric itself."""
    return list(dict.fromkeys([*HEADLINE_METRICS[METRICS[metric].task], metric]))


def defined(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
