"""One epoch of AdamW or Muon on a network, compiled so that small batches cost no Python.

All weights lie in one float32 vector: for each layer its (inputs, outputs) matrix, then its bias.
After the layers come the features' scales, and the cosines' shares in their curves.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Matrix
from foldstack.runtime.compiled import training_kernel
from foldstack.runtime.links import SOFTNESS
from foldstack.training.learners.slopes import set_slopes

Floats = NDArray[np.float32]
_single = np.float32
# The coefficients of Jordan and others (2024), which lift small singular values quickly.
_NEWTON_SCHULZ = _single(3.4445), _single(-4.775), _single(2.0315)
_ITERATIONS = 2  # On tables, the usual five take twice the time and give the same loss.


def layer_starts(sizes: Integers) -> Integers:
    return np.append(0, np.cumsum((sizes[:-1] + 1) * sizes[1:]))


def split_layers(flat: Any, sizes: Integers) -> list[tuple[Any, Any]]:
    blocks = np.split(flat, layer_starts(sizes)[1:])[:-1]
    tables = [block.reshape(-1, width) for block, width in zip(blocks, sizes[1:], strict=True)]
    return [(table[:-1], table[-1]) for table in tables]


@training_kernel()
def _gather(
    features: Floats, places: Floats, batch: Integers, scales: Floats, heights: Floats
) -> Floats:
    """Return the batch's scaled features, followed by their curves."""
    plain, curves = features.shape[1], heights.shape[1] // max(1, places.shape[1])
    inputs = np.empty((len(batch), plain + heights.shape[1]), _single)
    for row in range(len(batch)):
        line, own = inputs[row], features[batch[row]]
        for at in range(plain):
            line[at] = own[at] * scales[at]
        for column in range(places.shape[1]):
            place = places[batch[row], column]
            knot = np.uint64(min(int(place), len(heights) - 2))
            share, low, high = place - _single(knot), heights[knot], heights[knot + np.uint64(1)]
            for curve in range(curves):
                spot = np.uint64(column * curves + curve)
                line[np.uint64(plain) + spot] = low[spot] + share * (high[spot] - low[spot])
    return inputs


@training_kernel()
def _scatter(
    features: Floats,
    places: Floats,
    batch: Integers,
    errors: Floats,
    by_scale: Floats,
    by_height: Floats,
) -> None:
    """Backpropagate the errors through `_gather`."""
    plain, curves = features.shape[1], by_height.shape[1] // max(1, places.shape[1])
    by_scale[:], by_height[:] = 0, 0
    for row in range(len(batch)):
        line, own = errors[row], features[batch[row]]
        for at in range(plain):
            by_scale[at] += own[at] * line[at]
        for column in range(places.shape[1]):
            place = places[batch[row], column]
            knot = np.uint64(min(int(place), len(by_height) - 2))
            share = place - _single(knot)
            low, high = by_height[knot], by_height[knot + np.uint64(1)]
            for curve in range(curves):
                spot = np.uint64(column * curves + curve)
                error = line[np.uint64(plain) + spot]
                low[spot] += error - share * error
                high[spot] += share * error


@training_kernel()
def _activate(scores: Floats, bias: Floats, mask: Floats, slopes: Floats, smooth: bool) -> None:
    if smooth:
        for at in range(len(scores)):
            score = scores[at] + bias[at]
            shrink = _single(1) / np.sqrt(_single(SOFTNESS) + score * score)
            gate = _single(0.5) + _single(0.5) * score * shrink
            scores[at] = score * gate * mask[at]
            gate_slope = _single(SOFTNESS / 2) * shrink * shrink * shrink
            slopes[at] = (gate + score * gate_slope) * mask[at]
        return
    for at in range(len(scores)):
        score = scores[at] + bias[at]
        slopes[at] = mask[at] if score > 0 else _single(0)
        scores[at] = score * slopes[at]


@training_kernel()
def _orthogonalise(momentum: Floats, change: Floats, rate: float) -> None:
    """Set `change` to Muon's step: the momentum with its singular values evened out."""
    is_tall, flat = momentum.shape[0] >= momentum.shape[1], momentum.reshape(-1)
    matrix = momentum * _single(1 / (np.sqrt(np.dot(flat, flat)) + 1e-12))
    linear, cubic, quintic = _NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        gram = matrix.T @ matrix if is_tall else matrix @ matrix.T
        factor = gram @ gram
        for row in range(len(gram)):
            for at in range(len(gram)):
                factor[row, at] = quintic * factor[row, at] + cubic * gram[row, at]
            factor[row, row] += linear
        matrix = matrix @ factor if is_tall else factor @ matrix
    # This makes the step about as long as AdamW's, so that one learning rate suits both.
    size = _single(rate * 0.2 * np.sqrt(max(momentum.shape)))
    for row in range(len(matrix)):
        for at in range(matrix.shape[1]):
            change[row, at] = size * matrix[row, at]


@training_kernel()
def run_epoch(
    features: Floats,
    places: Floats,
    basis: Floats,
    labels: Matrix,
    heads: Matrix,
    order: Integers,
    sizes: Integers,
    starts: Integers,
    state: Floats,
    masks: Floats,
    step: int,
    batch_size: int,
    rate: float,
    decay: float,
    memory: float,
    scaling: float,
    smooth: bool,
    muon: bool,
) -> int:
    """Update `state`, whose rows are the weights, Adam's two moments and the weights' average.

    Dropout reads its factors from a random place in `masks`, which is cheaper than drawing them.
    """
    weights, first, second, average = state[0], state[1], state[2], state[3]
    gradient = np.zeros_like(weights)
    layers, scales_at, cosines_at = len(sizes) - 1, starts[-1], starts[-1] + features.shape[1]
    heights = np.zeros((len(basis), sizes[0] - features.shape[1]), _single)
    for begin in range(0, len(order), batch_size):
        batch = order[begin : begin + batch_size]
        step += 1
        if heights.size:
            np.dot(basis, weights[cosines_at:].reshape(basis.shape[1], -1), heights)
        scales = _single(1) + _single(scaling) * weights[scales_at:cosines_at]
        values, slopes = [_gather(features, places, batch, scales, heights)], [heights]
        for layer in range(layers):
            width, middle = sizes[layer + 1], starts[layer + 1] - sizes[layer + 1]
            scores = values[layer] @ weights[starts[layer] : middle].reshape(-1, width)
            bias = weights[middle : middle + width]
            values.append(scores)
            slopes.append(np.empty_like(scores))
            for row in range(len(batch)):
                if layer == layers - 1:
                    for at in range(width):
                        scores[row, at] += bias[at]
                    continue
                place = (batch[row] * 7919 + step * 104_729 + layer * 613) % (len(masks) - width)
                _activate(scores[row], bias, masks[place : place + width], slopes[-1][row], smooth)

        errors = values[layers]
        for row in range(len(batch)):
            set_slopes(errors[row], labels[batch[row]], heads, batch_size)
        for layer in range(layers - 1, -1, -1):
            width, middle = sizes[layer + 1], starts[layer + 1] - sizes[layer + 1]
            np.dot(values[layer].T, errors, gradient[starts[layer] : middle].reshape(-1, width))
            bias = gradient[middle : middle + width]
            bias[:] = 0
            for row in range(len(batch)):
                for at in range(width):
                    bias[at] += errors[row, at]
            if layer or scaling or heights.size:
                errors = errors @ weights[starts[layer] : middle].reshape(-1, width).T
            if layer:
                flat, own = errors.reshape(-1), slopes[layer].reshape(-1)
                for at in range(len(flat)):
                    flat[at] *= own[at]
        if scaling or heights.size:
            _scatter(features, places, batch, errors, gradient[scales_at:cosines_at], heights)
        if heights.size:
            np.dot(basis.T, heights, gradient[cosines_at:].reshape(basis.shape[1], -1))

        stride = _single(rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step))
        shrink = _single(1 - rate * decay)
        uptake = _single(max(1 / memory, 4 / (step + 3)))
        for at in range(len(weights)):
            # The tiny terms keep idle weights from decaying into slow subnormal numbers.
            slope = gradient[at] + _single(1e-16)
            first[at] += _single(0.1) * (slope - first[at])
            second[at] += _single(0.01) * (slope * slope - second[at])
            gradient[at] = stride * first[at] / (np.sqrt(second[at]) + _single(1e-8))
        for layer in range(layers - 1 if muon else 0):
            span = slice(starts[layer], starts[layer + 1] - sizes[layer + 1])
            momentum = first[span].reshape(-1, sizes[layer + 1])
            _orthogonalise(momentum, gradient[span].reshape(momentum.shape), rate)
        for at in range(len(weights)):
            weights[at] = weights[at] * shrink - gradient[at]
            average[at] += uptake * (weights[at] - average[at])
    return step
