"""Fitting the threshold on the positive class's probability, for a constraint or a metric."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from foldstack.arrays import Mask, Matrix, Vector
from foldstack.schemas.decisions import DecisionRule
from foldstack.tasks.classification.losses import BinomialLoss
from foldstack.tasks.classification.metrics.labels import FORMULAS
from foldstack.tasks.classification.metrics.threshold_curve import ThresholdCurve
from foldstack.tasks.metrics import TIE, Answered, Metric, Truth
from foldstack.tasks.resampling import effective_count

_PLATEAU = 0.4  # In rough standard errors of the metric.
# A precision on fewer rows than this is luck.
_FEWEST_FLAGGED_ROWS = 10
_NEAR_ENOUGH_SHARE = 0.8
# Twice the gain in log-likelihood that two more parameters pass by chance once in a hundred times.
_EVIDENCE_OF_MISCALIBRATION = 9.21
_LEAST_PROBABILITY = 1e-6
_CONSTRAINED = {"min_recall": "recall", "min_precision": "precision", "top_share": "share"}
_SPOKEN = _CONSTRAINED | {"top_share": "share of flagged rows"}
# With a spread that is known from eight parts, a new one stays above this bound 19 times in 20.
_DEVIATIONS = 2
_ZOOMS, _STEPS_EACH_WAY = 3, 5


def for_metric(metric: Metric, outputs: Matrix, truth: Truth) -> float:
    positive, weights = truth.positive or 0, truth.row_weights
    scores, is_positive = outputs[:, positive], truth.labels == positive
    if is_positive.all() or not is_positive.any():
        return 0.5
    curve, sample = ThresholdCurve.of(scores, is_positive, weights), truth.resampled()

    def merit_of(flagged: Mask) -> float:
        choices = np.where(flagged, positive, 1 - positive)
        return metric.merit(metric.of(Answered(truth, outputs, choices, sample))[0])

    if formula := FORMULAS.get(metric.name):
        with np.errstate(divide="ignore", invalid="ignore"):
            quality = np.nan_to_num(formula(curve.counts())) * (-1 if metric.lower_is_better else 1)
    else:
        quality = _searched(curve, lambda threshold: merit_of(scores > threshold))
    # The sharpest peak is partly luck, and the middle of the plateau around it carries over better.
    cases = min(effective_count(weights[side]) for side in (is_positive, ~is_positive))
    shortfall = max(merit_of(is_positive) - quality.max(), 0)
    luck = _PLATEAU * shortfall / np.sqrt(cases)
    plateau = np.flatnonzero(quality >= quality.max() - luck - TIE)
    return float(curve.thresholds[plateau[len(plateau) // 2]])


def _searched(curve: ThresholdCurve, merit_at: Callable[[float], float]) -> Vector:
    """Estimate the merit at every threshold from a few dozen, which close in on the best."""
    path = curve.recall + curve.false_positives / curve.negatives
    merits: dict[int, float] = {}
    centre = reach = 1.0
    for _ in range(_ZOOMS):
        steps = np.linspace(centre - reach, centre + reach, 2 * _STEPS_EACH_WAY + 1)
        for at in sorted(set(np.searchsorted(path[:-1], steps).tolist()) - merits.keys()):
            merits[at] = merit_at(curve.thresholds[at])
        centre, reach = path[max(merits, key=merits.__getitem__)], reach / _STEPS_EACH_WAY
    if not (known := sorted(at for at, merit in merits.items() if np.isfinite(merit))):
        return np.zeros(len(path))
    return np.interp(path, path[known], [merits[at] for at in known], -np.inf, -np.inf)


def for_rule(
    rule: DecisionRule,
    scores: Vector,
    truth: Mask,
    weights: Vector,
    parts: Sequence[ThresholdCurve] = (),
    doubt: float = 1,
) -> tuple[float, str | None]:
    """Return the threshold and, if the constraint cannot be met, a note on what can be.

    `parts` are periods or sets of groups. The constraint is to hold in most of those to come.
    """
    if rule.threshold is not None:
        return rule.threshold, None
    if rule.false_positive_cost and rule.false_negative_cost:
        odds = rule.false_positive_cost / rule.false_negative_cost
        return _for_odds(odds, scores, truth, weights), None
    curve = ThresholdCurve.of(scores, truth, weights)
    if rule.top_share:
        return _for_share(rule.top_share, curve, doubt * _margins("share", curve, parts))
    if not truth.any():
        return 0.5, "the validation rows have no positive row, so the threshold is 0.5"
    if rule.min_recall:
        margins = doubt * _margins("recall", curve, parts)
        return _for_recall(rule.min_recall, curve, effective_count(weights[truth]), margins)
    return _for_precision(
        rule.min_precision or 0, curve, doubt * _margins("precision", curve, parts)
    )


def goal_of(rule: DecisionRule) -> str:
    """Describe the rule's constraint in words, such as "recall of 0.9"."""
    name, value = next(iter(rule.constraints.items()))
    return f"{_SPOKEN.get(name, name)} of {value:g}"


def _rounded_down(score: float) -> str:
    """Format a score that falls short of a goal, so that it never looks equal to the goal."""
    return f"{np.floor(score * 1000 + 1e-9) / 1000:.3f}"


def span_of(rule: DecisionRule, threshold: float, parts: Sequence[ThresholdCurve]) -> str | None:
    """Say between which values the constrained score lay in the parts."""
    name = _CONSTRAINED.get(constraint := next(iter(rule.constraints)))
    values = _by_part(name, np.array([threshold]), parts).compressed() if name else []
    if len(values) < 2:
        return None
    return f"the {_SPOKEN[constraint]} ranged from {min(values):.3f} to {max(values):.3f}"


def _by_part(name: str, thresholds: Vector, parts: Sequence[ThresholdCurve]) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.ma.masked_invalid([getattr(part.at(thresholds), name) for part in parts])


def _margins(name: str, curve: ThresholdCurve, parts: Sequence[ThresholdCurve]) -> Vector:
    """Return how far a score may be off in a part to come, at each of the curve's thresholds."""
    if len(parts) < 2:
        return np.zeros(len(curve.thresholds))
    return _DEVIATIONS * _by_part(name, curve.thresholds, parts).std(axis=0, ddof=1).filled(0)


def _for_recall(
    wanted: float, curve: ThresholdCurve, positives: float, margins: Vector
) -> tuple[float, str | None]:
    # A new positive row falls below all n of those seen with the chance 1 / (n + 1).
    needed = wanted * (positives + 1) / positives
    is_enough = curve.recall - margins >= min(needed, 1) - 1e-12
    threshold = float(curve.thresholds[np.argmax(is_enough if is_enough.any() else curve.recall)])
    reached = curve.at(np.array([threshold])).recall[0]
    if reached < wanted - 1e-9:
        return (
            threshold,
            f"some positive rows get a probability of 0, so the recall is {_rounded_down(reached)}",
        )
    if needed > 1 + 1e-9:
        return threshold, (
            f"the threshold catches every positive validation row, but {positives:.0f} such rows "
            f"are only enough to expect a recall of {_rounded_down(positives / (positives + 1))} "
            "on new rows"
        )
    return threshold, None


def _for_precision(
    wanted: float, curve: ThresholdCurve, margins: Vector
) -> tuple[float, str | None]:
    telling = curve.rows >= min(_FEWEST_FLAGGED_ROWS, curve.rows[-1] / 4)
    precision = np.where(telling, curve.precision - margins, 0)
    enough = np.flatnonzero(precision >= min(wanted, precision.max()))
    # Of the thresholds that catch the most, the highest gives the fewest false positives.
    at = enough[curve.true_positives[enough].argmax()]
    shortfall = (
        f"the highest precision is {_rounded_down(precision[at])}, so the model uses the threshold "
        f"that gives it, with a recall of {curve.recall[at]:.3f}"
    )
    return float(curve.thresholds[at]), None if precision[at] >= wanted else shortfall


def _for_share(wanted: float, curve: ThresholdCurve, margins: Vector) -> tuple[float, str | None]:
    highest = np.maximum.accumulate(curve.share + margins).clip(max=1)
    at = int(np.searchsorted(highest, wanted + 1e-12, "right")) - 1
    threshold = float(curve.thresholds[at]) if wanted < 1 else 0.0
    if highest[at] >= _NEAR_ENOUGH_SHARE * wanted:
        return threshold, None
    lower, higher = curve.share[at : at + 2]
    return (
        threshold,
        f"the nearest thresholds flag {lower:.2%} and {higher:.2%} of the rows, so the model "
        f"flags {lower:.2%}",
    )


def _for_odds(odds: float, scores: Vector, truth: Mask, weights: Vector) -> float:
    """Return the threshold at which a row's true odds equal the ratio of the costs.

    The probabilities are trusted, unless the rows show that they are miscalibrated.
    """
    loss, labels = BinomialLoss(), truth[None].astype(np.float64)
    claimed = logit(scores.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
    design = np.array([claimed, np.ones(len(claimed))])

    def loss_and_slope(line: Vector) -> tuple[float, Vector]:
        value, gradient = loss.with_gradient((line @ design)[None], labels, weights)
        return value, design @ gradient[0] / len(claimed)

    as_claimed = np.array([1.0, 0.0])
    best = minimize(loss_and_slope, as_claimed, jac=True, bounds=[(0.01, 10), (None, None)])
    evidence = 2 * effective_count(weights) * (loss_and_slope(as_claimed)[0] - best.fun)
    if evidence < _EVIDENCE_OF_MISCALIBRATION:
        return odds / (1 + odds)
    slope, offset = best.x
    return float(expit((np.log(odds) - offset) / slope))
