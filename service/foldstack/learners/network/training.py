"""One epoch of AdamW on a ReLU network, compiled so that small batches cost no Python.

All weights lie in one float32 vector: for each layer its (inputs, outputs) matrix, then its bias.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers
from foldstack.runtime.compiled import training_kernel

Floats = NDArray[np.float32]
_single = np.float32


def layer_starts(sizes: Integers) -> Integers:
    return np.append(0, np.cumsum((sizes[:-1] + 1) * sizes[1:]))


def split_layers(flat: Any, sizes: Integers) -> list[tuple[Any, Any]]:
    blocks = np.split(flat, layer_starts(sizes)[1:-1])
    tables = [block.reshape(-1, width) for block, width in zip(blocks, sizes[1:], strict=True)]
    return [(table[:-1], table[-1]) for table in tables]


@training_kernel
def run_epoch(
    features: Floats,
    labels: Integers,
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
) -> int:
    """`state` has four lines: the weights, Adam's two moments, and the weights' running mean.

    Dropout reads its factors from a random place in `masks`, which is cheaper than drawing them.
    The last entry is the factor of a unit that is kept.
    """
    weights, first, second, average = state[0], state[1], state[2], state[3]
    gradient = np.empty_like(weights)
    layers = len(sizes) - 1
    for begin in range(0, len(order), batch_size):
        batch = order[begin : begin + batch_size]
        step += 1
        inputs = np.empty((len(batch), sizes[0]), _single)
        for row in range(len(batch)):
            for at in range(sizes[0]):
                inputs[row, at] = features[batch[row], at]
        values = [inputs]
        for layer in range(layers):
            width, middle = sizes[layer + 1], starts[layer + 1] - sizes[layer + 1]
            scores = values[layer] @ weights[starts[layer] : middle].reshape(-1, width)
            bias = weights[middle : middle + width]
            for row in range(len(batch)):
                line = scores[row]
                if layer == layers - 1:
                    for at in range(width):
                        line[at] += bias[at]
                    continue
                place = (batch[row] * 7919 + step * 104_729 + layer * 613) % (len(masks) - width)
                mask = masks[place : place + width]
                for at in range(width):
                    line[at] = max(line[at] + bias[at], _single(0)) * mask[at]
            values.append(scores)

        errors = values[layers]
        for row in range(len(batch)):
            line = errors[row]
            top, total = line.max(), _single(0)
            for at in range(len(line)):
                line[at] = np.exp(max(line[at] - top, _single(-20)))
                total += line[at]
            for at in range(len(line)):
                line[at] = (line[at] / total - (at == labels[batch[row]])) / batch_size
        kept = masks[-1]
        for layer in range(layers - 1, -1, -1):
            width, middle = sizes[layer + 1], starts[layer + 1] - sizes[layer + 1]
            np.dot(values[layer].T, errors, gradient[starts[layer] : middle].reshape(-1, width))
            bias = gradient[middle : middle + width]
            bias[:] = 0
            for row in range(len(batch)):
                for at in range(width):
                    bias[at] += errors[row, at]
            if layer:
                errors = errors @ weights[starts[layer] : middle].reshape(-1, width).T
                flat, active = errors.reshape(-1), values[layer].reshape(-1)
                for at in range(len(flat)):
                    flat[at] *= kept if active[at] > 0 else _single(0)

        stride = _single(rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step))
        shrink = _single(1 - rate * decay)
        uptake = _single(max(1 / memory, 4 / (step + 3)))
        for at in range(len(weights)):
            # The tiny terms keep idle weights from decaying into slow subnormal numbers.
            slope = gradient[at] + _single(1e-16)
            first[at] += _single(0.1) * (slope - first[at])
            second[at] += _single(0.01) * (slope * slope - second[at])
            change = stride * first[at] / (np.sqrt(second[at]) + _single(1e-8))
            weights[at] = weights[at] * shrink - change
            average[at] += uptake * (weights[at] - average[at])
    return step
