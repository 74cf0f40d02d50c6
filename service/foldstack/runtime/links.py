"""Link functions, which turn a model's raw scores into its output."""

from enum import IntEnum

import numpy as np

from foldstack.arrays import Matrix, Vector
from foldstack.runtime.checks import Operands, require
from foldstack.runtime.compiled import INTEGER, OUTPUT, VECTOR, kernel


class Link(IntEnum):
    identity = 0
    relu = 1
    tanh = 2
    sigmoid = 3
    softmax = 4
    logistic = 5
    """One column of log-odds becomes the probabilities of two classes."""
    normalise = 6
    """Negative scores become 0 and each row is scaled to sum to 1."""
    exp = 7
    smooth_relu = 8
    """x (1 + x / sqrt(x^2 + SOFTNESS)) / 2, shaped like SiLU but with no exponential."""


SOFTNESS = 2.0


def check_link(operands: Operands, width: int) -> int:
    """Check the step's `link`, and return the width of its output for scores of this width."""
    if Link[operands.choice("link", Link.__members__)] != Link.logistic:
        return width
    require(width == 1, "the logistic link takes one column of scores")
    return 2


@kernel(OUTPUT, VECTOR, INTEGER)
def apply_link(scores: Matrix, bias: Vector, link: int) -> Matrix:
    """Add the bias and apply the link, in place where the shape allows."""
    rows, width = scores.shape
    if link == Link.logistic:
        pair = np.empty((rows, 2))
        for row in range(rows):
            pair[row, 1] = 1 / (1 + np.exp(-scores[row, 0] - bias[0]))
            pair[row, 0] = 1 - pair[row, 1]
        return pair
    for row in range(rows):
        line = scores[row]
        floor = 0.0 if link == Link.relu or link == Link.normalise else -np.inf
        for at in range(width):
            score = line[at] + bias[at]
            line[at] = floor if score < floor else score
        if link == Link.tanh:
            for at in range(width):
                line[at] = np.tanh(line[at])
        elif link == Link.sigmoid:
            for at in range(width):
                line[at] = 1 / (1 + np.exp(-line[at]))
        elif link == Link.smooth_relu:
            for at in range(width):
                line[at] *= (1 + line[at] / np.sqrt(line[at] ** 2 + SOFTNESS)) / 2
        elif link == Link.exp:
            for at in range(width):
                line[at] = np.exp(line[at])
        elif link == Link.softmax or link == Link.normalise:
            if link == Link.softmax:
                top = line.max()
                for at in range(width):
                    line[at] = np.exp(line[at] - top)
            total = line.sum()
            for at in range(width):
                line[at] = line[at] / total if total > 0 else 1 / width
    return scores
