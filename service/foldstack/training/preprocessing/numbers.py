"""Scalings and encodings of numeric and date columns."""

import numpy as np
from scipy.special import ndtri

from foldstack.anonymity import blurred_in_order
from foldstack.arrays import Vector
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.runtime.features import Step
from foldstack.training.preprocessing.steps import Steps

DATE_PARTS = 5
_ROWS_FOR_QUANTILES = 50_000


def quantities(steps: Steps, rows: TrainingData) -> list[int]:
    """Return the slots of the numbers, the dates, and those parts of the dates that vary."""
    slots = rows.columns_of("number", "datetime")
    for column in rows.columns_of("datetime"):
        parts = [steps.add(Step.DATE_PART, column, a=part) for part in range(DATE_PARTS)]
        slots += [part for part in parts if np.ptp(known(steps, part))]
    return slots


def known(steps: Steps, slot: int) -> Vector:
    values = steps.values(slot)
    values = values[~np.isnan(values)]
    return values if len(values) else np.zeros(1)


def _median(steps: Steps, slot: int) -> float:
    """Return the median, which is exactly scikit-learn's if training has gaps to fill with it."""
    values = known(steps, slot)
    has_gaps = len(values) < len(steps.values(slot))
    return float(np.median(values if has_gaps else _ordered_sample(values)))


def standardised(steps: Steps, slot: int) -> int:
    median = _median(steps, slot)
    values = np.nan_to_num(steps.values(slot), nan=median)
    mean, deviation = values.mean(), values.std()
    varies = deviation > 1e-14 * abs(mean)
    return steps.add(Step.SCALE, slot, a=mean, b=deviation if varies else 1, c=median)


def unit_range(steps: Steps, slot: int) -> int:
    values = known(steps, slot)
    low = values.min()
    return steps.add(Step.RAMP, slot, a=low, b=values.max() - low or 1, c=_median(steps, slot))


def squashed(steps: Steps, slot: int) -> int:
    """Scale by quantiles and clip softly, so that outliers neither dominate nor vanish."""
    values = known(steps, slot)
    low, median, high = np.quantile(_ordered_sample(values), [0.1, 0.5, 0.9])
    # 2.56 deviations lie between those quantiles of a normal distribution.
    scale = max((high - low) / 2.56, values.std() / 2) if high > low else values.std()
    scaled = steps.add(Step.SCALE, slot, a=median, b=scale if scale > 1e-100 else 1, c=median)
    return steps.add(Step.SQUASH, scaled, a=3)


def normal_ranks(steps: Steps, slot: int) -> int:
    """Map the values through their quantiles to a roughly normal distribution."""
    ordered = _ordered_sample(known(steps, slot))
    knots = _knots(ordered, 32)
    if len(knots) < 3:
        return squashed(steps, slot)
    ranks = np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")
    scores = ndtri(np.clip(ranks / (2 * len(ordered)), 0.005, 0.995))
    curve = steps.add(Step.CURVE, slot, table=np.concatenate([knots, scores]))
    return steps.add(Step.SCALE, curve, c=0)


def ramps(steps: Steps, slot: int, pieces: int) -> list[int]:
    """Add a linear spline basis, in which a penalty on the weights penalises the curve's slopes."""
    ordered = _ordered_sample(known(steps, slot))
    knots = _knots(ordered, pieces)
    median = ordered[len(ordered) // 2]
    widths = np.diff(knots) if len(knots) > 2 else knots[:0]
    return [
        steps.add(Step.RAMP, slot, a=a, b=b, c=median) for a, b in zip(knots, widths, strict=False)
    ]


def flag_missing(steps: Steps, slot: int) -> None:
    if np.isnan(steps.values(slot)).sum() >= 3:
        steps.emit(steps.add(Step.IS_MISSING, slot))


def knots_of(values: Vector, pieces: int) -> Vector:
    return _knots(_ordered_sample(values), pieces)


def _ordered_sample(values: Vector) -> Vector:
    """Sort a sample, and blur it, so that none of its quantiles is one row's cell."""
    return np.sort(blurred_in_order(np.sort(values[:: 1 + len(values) // _ROWS_FOR_QUANTILES])))


def _knots(ordered: Vector, pieces: int) -> Vector:
    """Return quantiles, where a value that fills many rows (often 0) counts as only one piece."""
    values, counts = np.unique(ordered, return_counts=True)
    reach = np.cumsum(np.minimum(counts, max(1, len(ordered) // (2 * pieces))))
    return np.unique(values[np.searchsorted(reach, np.linspace(0, reach[-1], pieces + 1))])
