"""Made-up answers, whose scores show what an unknown metric rewards."""

import numpy as np

from foldstack.arrays import Choices, Matrix
from foldstack.tasks.metrics import Answered, Metric, Truth

# It is no round share, so that whole numbers turn into fractions, as real predictions are.
_PULL = 0.37
_SKEWED_ROWS = 1000


def perfect_and_flawed(truth: Truth) -> list[tuple[Matrix, Choices]]:
    """Return outputs and choices: the right ones, and then some with each kind of mistake."""
    targets = truth.labels
    if not (count := len(truth.classes)):
        gaps = _PULL * (np.random.default_rng(0).permutation(targets) - targets)
        errors = 0, gaps.clip(min=0), gaps.clip(max=0), gaps, _PULL * (targets.std() or 1)
        return [((targets + each)[:, None],) * 2 for each in errors]
    # Every second row of a class is wrong, so that no class goes unpredicted.
    order, is_wrong = np.argsort(targets, kind="stable"), np.zeros(len(targets), bool)
    is_wrong[order] = (np.arange(len(order)) - np.searchsorted(targets[order], targets[order])) % 2
    answers = []
    for chosen in (False, targets % 2 == 0, targets % 2 == 1, True):
        choices = np.where(is_wrong & chosen, (targets + 1) % count, targets)
        odds = 1 + 10 * count * np.eye(count)[choices] + (np.arange(count) != targets[:, None])
        answers.append((odds / odds.sum(axis=1, keepdims=True), choices))
    return answers


def nearest_loss(metric: Metric, truth: Truth) -> str:
    """Name the regression loss whose best constant, for a skewed target, the metric likes most."""
    draws = np.random.default_rng(0).lognormal(size=_SKEWED_ROWS)
    targets, lowest = draws * (np.abs(truth.labels).mean() or 1), truth.labels.min()
    constants = {"rmse": targets.mean(), "mae": np.median(targets)}
    if lowest >= 0:
        constants["rmsle"] = np.expm1(np.log1p(targets).mean())
    if lowest > 0:
        constants["mape"] = np.quantile(targets, 0.5, weights=1 / targets, method="inverted_cdf")
    skewed = type(truth)(targets)
    best, most = "rmse", -np.inf
    for name, constant in constants.items():
        outputs = np.full((len(targets), 1), constant)
        merit = metric.merit(metric.of(Answered(skewed, outputs, outputs, skewed.resampled()))[0])
        if merit > most and not np.isclose(merit, most, 1e-9, 1e-12):
            best, most = name, merit
    return best
