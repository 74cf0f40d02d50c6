"""The gradient of one row's loss, for the compiled trainers."""

from typing import Any

import numpy as np

from foldstack.arrays import Matrix, Targets, Vector
from foldstack.runtime.compiled import training_kernel
from foldstack.tasks.losses import Family, Loss
from foldstack.tasks.regression.losses import ROUNDED_CORNER

_single = np.float32
UNLABELLED = 1e300
"""It stands for NaN, which these kernels are compiled not to expect."""


def labels_and_heads(loss: Loss, targets: Targets) -> tuple[Matrix, Matrix]:
    """Return a label for each row and head, and each head's first score, end, family and power."""
    labels = np.nan_to_num(loss.labels(targets).reshape(len(targets), -1), nan=UNLABELLED)
    heads = [(span.start, span.stop, own.family, own.power) for own, span in loss.heads]
    return np.ascontiguousarray(labels), np.array(heads, np.float64)


@training_kernel()
def set_slopes(scores: Any, labels: Vector, heads: Matrix, batch_size: int) -> None:
    """Overwrite one row's scores with its share of the gradient of the batch's loss."""
    for head in range(len(heads)):
        first, stop, family = int(heads[head, 0]), int(heads[head, 1]), int(heads[head, 2])
        label = labels[head]
        if label == UNLABELLED:
            scores[first:stop] = 0
        elif family == Family.log_loss and stop - first == 1:
            chance = 1 / (1 + np.exp(-min(max(scores[first], -20.0), 20.0)))
            scores[first] = (chance - label) / batch_size
        elif family == Family.log_loss:
            top, total = scores[first:stop].max(), _single(0)
            for at in range(first, stop):
                scores[at] = np.exp(max(scores[at] - top, _single(-20)))
                total += scores[at]
            for at in range(first, stop):
                scores[at] = (scores[at] / total - (at - first == label)) / batch_size
        else:
            slope = scores[first] - label
            if family == Family.absolute:
                slope /= np.sqrt(slope**2 + ROUNDED_CORNER**2)
            elif family == Family.tweedie:
                score = min(max(scores[first], -10.0), 10.0)
                slope = (np.exp(score) - label) * np.exp((1 - heads[head, 3]) * score)
            scores[first] = slope / batch_size
