"""Each measure's mean in each group, with its interval, and which groups it clearly differs in."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from foldstack.arrays import Integers, Vector
from foldstack.evaluation.paired import ALPHA
from foldstack.schemas.reports import Score
from foldstack.tasks.metrics import defined

FEWEST_TESTED_ROWS = 10
_WIDE_RATIO = 0.8


class Measure(NamedTuple):
    spoken: str
    is_a_share: bool = True
    wide_gap: float | None = None
    """The gap that matters, in deviations over all rows. Without one, the ratio matters."""
    is_tested: bool = True
    needs_labels: bool = True

    @property
    def heading(self) -> str:
        return self.spoken[0].upper() + self.spoken[1:]


MEASURES = {
    "selection_rate": Measure("selection rate", needs_labels=False),
    "base_rate": Measure("actual rate", is_tested=False),
    "recall": Measure("recall"),
    "false_positive_rate": Measure("false positive rate"),
    "precision": Measure("precision", is_tested=False),
    "error_rate": Measure("error rate", is_tested=False),
    "mean_prediction": Measure("mean prediction", False, 0.2, needs_labels=False),
    "mean_actual": Measure("actual mean", False, 0.2, is_tested=False),
    "mae": Measure("mean absolute error", False),
    "coverage": Measure("coverage of the intervals"),
    "bias": Measure("calibration gap", False, 0.1),
}


@dataclass
class GroupMeans:
    """One measure in each group. A group with no rows for it has NaN."""

    measure: Measure
    means: Vector
    variances: Vector
    """Those of the means. They allow for the rows of one customer being alike."""
    counts: Vector
    """The effective number of independent rows."""
    deviation: float

    @classmethod
    def of(
        cls, name: str, values: Vector, weights: Vector, groups: Integers, cases: Integers
    ) -> "GroupMeans":
        """`cases` numbers the rows of one case in one group. A row without the measure is NaN."""
        is_known = ~np.isnan(values)
        weights, known = weights * is_known, np.nan_to_num(values)
        group_of_case = np.zeros(cases.max() + 1, np.int64)
        group_of_case[cases] = groups
        totals = np.bincount(groups, weights)

        def squared_sums(amounts: Vector) -> Vector:
            return np.bincount(group_of_case, np.bincount(cases, amounts) ** 2).astype(np.float64)

        with np.errstate(divide="ignore", invalid="ignore"):
            means = np.bincount(groups, weights * known) / totals
            variances = squared_sums(weights * np.nan_to_num(known - means[groups])) / totals**2
            counts = np.nan_to_num(totals**2 / squared_sums(weights)).round(6)
        deviation = float(values[is_known].std()) if is_known.any() else 0
        return cls(MEASURES[name], means, variances, counts, deviation)

    def ends(self, alpha: float = ALPHA) -> tuple[Vector, Vector]:
        """Return Wilson's interval for a share, and else Student's."""
        means, counts = self.means, self.counts
        with np.errstate(divide="ignore", invalid="ignore"):
            if not self.measure.is_a_share:
                reach = stdtrit(counts - 1, 1 - alpha / 2) * np.sqrt(self._unbiased)
                lowest = -np.inf if self.measure.wide_gap else 0
                return np.maximum(means - reach, lowest), means + reach
            rows = np.where(self.variances > 1e-18, means * (1 - means) / self.variances, counts)
            pull = ndtri(1 - alpha / 2) ** 2 / rows
            reach = np.sqrt(pull * means * (1 - means) + pull**2 / 4)
            low, high = ((means + pull / 2 + side) / (1 + pull) for side in (-reach, reach))
            return np.clip(low, 0, means), np.clip(high, means, 1)

    @property
    def _unbiased(self) -> Vector:
        return self.variances * self.counts / (self.counts - 1)

    def ratios_to(self, reference: int) -> list[Score | None]:
        """Divide by one group. The intervals come from those of the two, by Zou's method."""
        with np.errstate(divide="ignore", invalid="ignore"):
            lows, highs = self.ends()
            below, above = np.log(self.means / lows), np.log(highs / self.means)
            ratios = self.means / self.means[reference]
            low = np.where(ratios > 0, ratios / np.exp(np.hypot(below, above[reference])), 0)
            high = ratios * np.exp(np.hypot(above, below[reference]))
            high = np.where(ratios > 0, high, highs / lows[reference])
        low[reference] = high[reference] = 1
        return list(map(_score, ratios, low, high))

    def lowest_over_highest(self) -> Score | None:
        """The interval comes from those of all groups at once, since chance picks the two."""
        if (known := ~np.isnan(self.means)).sum() < 2:
            return None
        means, lows, highs = (own[known] for own in (self.means, *self.ends(ALPHA / known.sum())))
        with np.errstate(divide="ignore", invalid="ignore"):
            low, high = lows.min() / highs.max(), np.minimum(highs.min() / lows.max(), 1)
            return _score(means.min() / means.max(), low, high)

    @property
    def _tested(self) -> Integers:
        return np.flatnonzero((self.counts >= FEWEST_TESTED_ROWS) & self.measure.is_tested)

    @property
    def test_count(self) -> int:
        return len(self._tested) * (len(self._tested) - 1) // 2

    def clearest_pair(self, alpha: float) -> tuple[int, int] | None:
        """Return the higher and the lower of two groups that differ widely and beyond chance."""
        a, b = (self._tested[each] for each in np.triu_indices(len(self._tested), 1))
        a, b = np.where(self.means[a] >= self.means[b], [a, b], [b, a])
        high, low, n, m = self.means[a], self.means[b], self.counts[a], self.counts[b]
        with np.errstate(divide="ignore", invalid="ignore"):
            gaps, own = high - low, self._unbiased
            # Each variance fails a small group: its own where it lacks the rare values by chance,
            # and the pooled one where it has one. So the larger is used.
            pooled = (n**2 * own[a] + m**2 * own[b]) / (n * m) + gaps**2 / (n + m)
            scores = gaps / np.sqrt(np.maximum(own[a] + own[b], pooled))
        is_clear = 2 * stdtr(np.minimum(n, m) - 1, -scores) < alpha
        if self.measure.wide_gap:
            is_wide = gaps > self.measure.wide_gap * self.deviation
        else:
            is_wide = low < _WIDE_RATIO * high
            is_wide |= self.measure.is_a_share & (1 - high < _WIDE_RATIO * (1 - low))
        if not len(found := np.flatnonzero(is_clear & is_wide)):
            return None
        best = found[scores[found].argmax()]
        return int(a[best]), int(b[best])


def _score(value: float, low: float, high: float) -> Score | None:
    if not np.isfinite(value):
        return None
    ends = {"low": defined(low), "high": defined(high)}
    return Score(value=value, **ends if None not in ends.values() else {})
