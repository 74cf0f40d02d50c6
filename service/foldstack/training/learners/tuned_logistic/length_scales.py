"""A scale for each feature, by the marginal likelihood of a Gaussian process on a few rows."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from foldstack.arrays import Matrix, Vector
from foldstack.evaluation.dataset.data import TrainingData, sample

MOST_ROWS, STEPS = 600, 25
_MOST_SIGNALS = 5
_PRIOR_DEVIATION = 1.5
"""The standard deviation of the prior on the logarithm of each scale."""
_LEAST_LOG_NOISE, _FIRST_LOG_NOISE = -9, -2


def likeliest_scales(rows: TrainingData, seed: int) -> Vector:
    """Return the most likely feature scales for a Matérn kernel with a gamma of 1."""
    rows = rows.take(sample(rows.strata, MOST_ROWS, seed))
    signals = np.column_stack(rows.task.signals(rows.targets, _MOST_SIGNALS))
    signals = (signals - signals.mean(axis=0)) / np.maximum(signals.std(axis=0), 1e-300)
    features = rows.matrix - rows.matrix.mean(axis=0)
    unit = 1 / np.sqrt(max(features.var(axis=0).sum(), 1e-12))
    start = np.append(np.zeros(features.shape[1]), _FIRST_LOG_NOISE)
    bounds = [(-6, 5)] * features.shape[1] + [(_LEAST_LOG_NOISE, 5)]
    found = minimize(
        _surprise,
        start,
        (features * unit, signals),
        jac=True,
        bounds=bounds,
        options={"maxfun": STEPS},
    )
    return unit * np.exp(found.x[:-1])


def _surprise(logs: Vector, features: Matrix, signals: Matrix) -> tuple[float, Vector]:
    """Return the negative log posterior and its gradient, at the most likely amplitude."""
    points, noise, count = features * np.exp(logs[:-1]), np.exp(logs[-1]), len(features)
    norms = (points**2).sum(axis=1)
    roots = np.sqrt(np.maximum(norms[:, None] + norms - 2 * points @ points.T, 0))
    decays = np.exp(-roots)
    factor = cho_factor((1 + roots) * decays + noise * np.eye(count), check_finite=False)
    inverse = cho_solve(factor, np.eye(count), check_finite=False)
    duals = inverse @ signals
    amplitude = max(np.vdot(duals, signals) / signals.size, 1e-300)
    gaps = (logs[:-1] - logs[:-1].mean()) / _PRIOR_DEVIATION
    value = count / 2 * np.log(amplitude) + np.log(factor[0].diagonal()).sum() + gaps @ gaps / 2
    by_entry = (inverse - duals @ duals.T / (amplitude * signals.shape[1])) / 2
    pulls = by_entry * decays
    by_scale = 2 * (((pulls @ points) * points).sum(axis=0) - pulls.sum(axis=1) @ points**2)
    slope = np.append(by_scale + gaps / _PRIOR_DEVIATION, noise * by_entry.trace())
    return value / count, slope / count
