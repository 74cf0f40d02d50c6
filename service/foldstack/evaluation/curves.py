"""ROC, precision-recall and calibration curves, thinned to what a plot can show."""

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Matrix
from foldstack.contracts.reports import Curve
from foldstack.metrics.base import Truth
from foldstack.metrics.probabilities import CALIBRATION_BINS, calibration_bins

_MOST_POINTS = 80
_MOST_CLASSES = 8


def curves(truth: Truth, probabilities: Matrix) -> list[Curve]:
    """For the positive class, or else for the commonest classes, each against the rest."""
    sizes = np.bincount(truth.labels, minlength=len(truth.classes))
    commonest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    return [
        Curve(kind=kind, label=truth.classes[c], x=x.round(6).tolist(), y=y.round(6).tolist())
        for c in (commonest if truth.positive is None else [truth.positive])
        if 0 < sizes[c] < len(truth.labels)
        for kind, (x, y) in _points(probabilities[:, c], truth.labels == c).items()
    ]


def _points(scores: Matrix, truth: NDArray[np.bool_]) -> dict[str, tuple[Matrix, Matrix]]:
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    hits = np.cumsum(truth[order])[ends]
    recall, fallout = hits / truth.sum(), (ends + 1 - hits) / (~truth).sum()
    kept = np.arange(len(ends))
    if len(ends) > _MOST_POINTS:  # Evenly spaced along the ROC curve.
        kept = np.unique(np.searchsorted(recall + fallout, np.linspace(0, 2, _MOST_POINTS)))

    bins = calibration_bins(scores)
    sizes, forecast, observed = (
        np.bincount(bins, w, CALIBRATION_BINS) for w in (None, scores, truth)
    )
    used = sizes > 0
    return {
        "roc": (np.append(0, fallout[kept]), np.append(0, recall[kept])),
        "precision_recall": (recall[kept], (hits / (ends + 1))[kept]),
        "calibration": (forecast[used] / sizes[used], observed[used] / sizes[used]),
    }
