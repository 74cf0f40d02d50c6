"""Finding the columns that differ from training by much, and by more than chance."""

import numpy as np

from foldstack.arrays import Integers, Mask, Vector
from foldstack.evaluation.monitoring import recent
from foldstack.evaluation.monitoring.changes import change_of
from foldstack.evaluation.monitoring.histogram_tests import (
    Counts,
    distances,
    p_values,
    repetition,
    shares,
)
from foldstack.model import calendar
from foldstack.model.histograms import BINS, MISSING, RARE, UNSEEN
from foldstack.model.predictor import Predictor
from foldstack.model.training_sample import CONFIDENCE
from foldstack.schemas.monitoring import Drift

# A normal column that has moved by 0.3 standard deviations, or 2% of missing values in a full one.
_LARGE_DISTANCE = 0.1
# In the root of its share: from no row to 0.64% of them, or from 2% to 5%.
_LARGE_GAIN_OF_A_TAIL, _LARGEST_TAIL = 0.08, 0.025
_IMPORTANT, _ANSWERS_TO_A_ROW = 0.1, 4
_MOST_LOOKS = 300


class Watch:
    """Compares a model's traffic with training. The features are its columns, then its output."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, sample = predictor, predictor.required_sample()
        self.names = [*predictor.encoder.names, predictor.target.name]
        timed = predictor.monitored.calendars(sample.cuts, sample.counts)
        if sample.follows_time is not None:
            timed |= sample.follows_time.astype(bool)

        # Later times and other groups are no drift, so their bins are merged. Gaps do matter.
        self._merged = np.zeros((len(self.names), BINS), bool)
        importance, of_time = predictor.spec.importance, 0.0
        for at, column in enumerate(kind.column for kind in predictor.encoder.kinds):
            if column.name == predictor.spec.validation.group_column:
                self._merged[at] = True
            elif timed[at] or predictor.monitored.kinds[at] == "datetime":
                self._merged[at, : UNSEEN if calendar.has_a_whole_cycle(column) else MISSING] = True
                of_time += importance.get(column.name, 0)
        self._has_seasons = of_time > _IMPORTANT * sum(importance.values())
        self._trained = self._watched(sample.counts).astype(np.float64)
        # Training's answers came from the fits of its folds, whose luck adds to that of the rows.
        self._trained[-1] /= _ANSWERS_TO_A_ROW

        lines = np.flatnonzero([kind == "number" for kind in predictor.monitored.kinds[:-2]])
        self._tails = np.zeros((len(self.names), 2, BINS), np.int64)
        self._tails[lines, 0, 0] = 1
        self._tails[lines, 1, np.isfinite(sample.cuts[lines]).sum(axis=1)] = 1
        self._tails *= (shares(self._trained) <= _LARGEST_TAIL)[:, None]

    def measure(self, counts: Integers, all_rows: int = 0) -> tuple[Vector, Mask]:
        """Return each feature's distance in one period, and whether it has drifted there."""
        seen, rows = self._watched(counts), counts[0].sum()
        chance = recent.allowed_chance(rows, all_rows or rows)
        drifted = self._test(seen, np.arange(len(seen)), chance)[0] & (rows >= recent.FEWEST_ROWS)
        return distances(self._trained, seen), self._but_for_seasons(drifted)

    def now(self, counted: list[Integers]) -> tuple[list[Drift], int]:
        """Say how each feature is after these periods, and how many rows all of that goes by."""
        periods = self._watched(np.array(counted))
        pending = np.arange(len(self.names))
        drifted, shown = np.zeros(len(pending), bool), periods[0].copy()
        for stop in range(len(periods), max(len(periods) - _MOST_LOOKS, 0), -1):
            alarms, doubts, seen = self._look(periods[:stop], pending)
            news = alarms | (stop == len(periods))
            drifted[pending], shown[pending[news]] = alarms, seen[news]
            if not len(pending := pending[doubts & ~alarms]):
                break
        far, drifted = distances(self._trained, shown), self._but_for_seasons(drifted)
        found = [
            Drift(name=name, distance=round(distance, 4), drifted=own)
            for name, distance, own in zip(self.names, far, drifted, strict=True)
        ]
        for at in np.flatnonzero(drifted).tolist():
            before, after = shares(self._trained[at]), shares(shown[at])
            found[at].change = change_of(self._predictor, at, before, after)
        return found, int(shown.sum(axis=1).min())

    def _look(self, periods: Integers, lines: Integers) -> tuple[Mask, Mask, Integers]:
        """Return which of some features raise an alarm, which are in doubt, and their counts."""
        sizes, trained = periods[:, 0].sum(axis=1), self._trained[lines]
        alarms, doubts = np.zeros((2, len(lines)), bool)
        shown, back = periods[-1, lines], np.zeros(len(lines))
        for start in recent.stretches(sizes, recent.ENOUGH_ROWS) or [0]:
            seen = (own := periods[start:, lines]).sum(axis=0)
            back = np.maximum(back, _evidence_of_a_return(trained, own))
            is_open = (back < recent.ENDED) & ~alarms
            shown[is_open] = seen[is_open]
            if (rows := sizes[start:].sum()) >= recent.FEWEST_ROWS:
                chance = recent.allowed_chance(rows, sizes.sum())
                alarm, doubt = self._test(seen / repetition(own)[:, None], lines, chance)
                alarms |= alarm & is_open & (back < recent.FADING)
                doubts |= doubt & is_open
        return alarms, doubts, shown

    def _test(self, seen: Counts, lines: Integers, chance: float) -> tuple[Mask, Mask]:
        """Test the histograms, and their tails alone, where a few far values would get lost."""
        trained, tails, seen = self._trained[lines], self._tails[lines], seen.astype(np.float64)
        # Training can only guess how many rare values will be unseen, and fewer are no harm.
        are_fewer = shares(seen)[:, UNSEEN] < shares(trained)[:, UNSEEN]
        for counts in (trained, seen):
            counts[are_fewer, RARE] += counts[are_fewer, UNSEEN]
            counts[are_fewer, UNSEEN] = 0

        def by_tail(counts: Counts) -> Counts:
            ends = (tails * counts[:, None]).sum(axis=2)
            return np.column_stack([ends, np.maximum(counts.sum(axis=1) - ends.sum(axis=1), 0)])

        before, after = by_tail(trained), by_tail(seen)
        gains = (np.sqrt(shares(after)) - np.sqrt(shares(before)))[:, :2].max(axis=1)
        sizes = np.array(
            [distances(trained, seen) / _LARGE_DISTANCE, gains / _LARGE_GAIN_OF_A_TAIL]
        )
        chances = np.array([p_values(trained, seen), p_values(before, after)])
        alarms = (sizes >= 1) & (chances < chance / (2 * len(self.names)))
        doubts = (sizes >= recent.DOUBTFUL_SIZE) & (chances < recent.DOUBTFUL_CHANCE)
        return alarms[0] | alarms[1], doubts[0] | doubts[1]

    def _watched(self, counts: Integers) -> Integers:
        own = counts[..., :CONFIDENCE, :]
        watched = own * ~self._merged
        watched[..., 0] += (own * self._merged).sum(axis=-1)
        return watched

    def _but_for_seasons(self, drifted: Mask) -> Mask:
        """Answers that depend on the time move with it, and so count only beside a column."""
        return drifted & (drifted[:-1].any() or not self._has_seasons)


def _evidence_of_a_return(trained: Counts, periods: Integers) -> Vector:
    """Score each bin by how much likelier it has become, and find where the scores fall back."""
    before, after = shares(trained), shares(periods.sum(axis=0))
    scores = (after - before) / np.where(after + before, after + before, 1)
    usual, mean = (before * scores).sum(axis=1), (after * scores).sum(axis=1)
    rows = np.cumsum(periods[::-1, 0].sum(axis=1))[:, None]
    later = np.cumsum((periods[::-1] * scores).sum(axis=2), axis=0) / rows
    errors = np.sqrt((after * (scores - mean[:, None]) ** 2).sum(axis=1) / rows[-1])
    splits = np.minimum(rows, rows[-1] - rows)[:, 0] >= recent.FEWEST_ROWS
    figures = rows[splits] / rows[-1], later[splits] - usual, mean - usual, errors
    return recent.evidence_of_a_return(*figures).max(axis=0, initial=0)
