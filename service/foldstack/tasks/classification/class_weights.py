"""Fitting the weights by which one of more than two classes is chosen, for a metric of labels."""

import numpy as np

from foldstack.arrays import Matrix, Vector
from foldstack.tasks.metrics import Answered, Metric, Truth

# A free weight for each class would fit the luck of the rare ones.
_POWERS = (0, 0.25, 0.5, 0.75, 1)


def for_metric(metric: Metric, outputs: Matrix, truth: Truth) -> list[float] | None:
    """Favour the rarer classes as far as the metric gains by it. None favours no class."""
    totals, sample = (
        np.bincount(truth.labels, truth.row_weights, len(truth.classes)),
        truth.resampled(),
    )
    totals[truth.too_small | (totals == 0)] = totals.max()

    def merit(weights: Vector) -> float:
        choices = (outputs * weights).argmax(axis=1)
        return metric.merit(metric.of(Answered(truth, outputs, choices, sample))[0])

    best = max((((totals.max() / totals) ** power).round(2) for power in _POWERS), key=merit)
    return best.tolist() if best.max() > 1 else None
