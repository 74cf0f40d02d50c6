"""Judging whether the latest labels bear out the estimate, or were only picked in some way."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foldstack.arrays import Integers, Vector
from foldstack.evaluation.figures import figures
from foldstack.evaluation.monitoring import recent
from foldstack.evaluation.monitoring.gaps import Gap, gap_between
from foldstack.evaluation.monitoring.matching import fine_cuts, matched
from foldstack.evaluation.monitoring.scores import Check, Labelled, Scorer
from foldstack.evaluation.monitoring.selection import BEYOND_CHANCE, Selection
from foldstack.model.histograms import least_step
from foldstack.tasks.metrics import TIE

_LARGE_SHARE_OF_THE_LOSS = 0.1
_LARGE_SHARE_SAVED = 0.3
"""The estimate is from fits on fewer rows, so doing a little better than it is usual."""
_ROWS_OF_A_SPAN, _MOST_SPANS = 100, 200
_ENOUGH_LABELS, _LOOKS_TO_A_DOUBLING = 30_000, 4
_STEP_OF_AN_ANSWER = 0.2
_BEYOND_TRAINING, _STEPS_BEYOND_TRAINING = 0.1, 3
"""A row whose confidence lies further outside training's range has nothing to be judged by."""
_AGREE = "The labels agree with the estimated scores."
_AGREE_IN_PART = (
    "The labelled rows are not typical of all the predicted rows, but their scores agree with the "
    "estimate for such rows."
)
_SELECTIVE = (
    "The latest labels are too selective to judge the model by. That happens when one outcome is "
    "reported sooner than the others."
)


class Verdict(NamedTuple):
    contradicts: bool
    summary: str


class Judge:
    """`traffic` has the counts of the answers and confidences, by the start of each period."""

    def __init__(
        self, scorer: Scorer, rows: Labelled, traffic: dict[int, Integers], seconds: int
    ) -> None:
        self._scorer, self._traffic, self._all = scorer, traffic, len(rows)
        self._seconds = seconds
        target, sample = scorer.predictor.target, scorer.predictor.required_sample()
        known = target.monitored(sample.outputs)
        low, high = known[1].min(), known[1].max()
        slack = _BEYOND_TRAINING * (high - low) + _STEPS_BEYOND_TRAINING * least_step(high)
        confidences = target.monitored(rows.outputs)[1]
        alike = np.flatnonzero((confidences >= low - slack) & (confidences <= high + slack))
        self._rows = rows = rows.take(alike[np.argsort(rows.times[alike], kind="stable")])

        step = _STEP_OF_AN_ANSWER * known[0].std()
        cuts = [fine_cuts(known[0], lambda _: step), fine_cuts(known[1], least_step)]
        if target.class_names:
            cuts[0] = np.unique(known[0])[:-1]
        self._margins = [
            (own.searchsorted(trained), own.searchsorted(seen), len(own) + 1)
            for own, trained, seen in zip(cuts, known, target.monitored(rows.outputs), strict=True)
        ]
        self._losses = {check: scorer.losses(check, rows) for check in scorer.trained_losses}
        self._starts, self._sizes = np.unique(rows.times // seconds * seconds, return_counts=True)
        self._firsts = np.append(0, np.cumsum(self._sizes))

    def verdict(self) -> Verdict:
        """Go back from the latest labels to the first look that decides."""
        if len(self._rows) < recent.FEWEST_ROWS:
            return Verdict(False, _SELECTIVE * (self._all >= recent.FEWEST_ROWS))
        # Older looks are thinned out on a grid of fixed times, so that none comes and goes.
        ages = self._starts[-1] - self._starts
        steps = 2 ** np.floor(np.log2(np.maximum(ages / _LOOKS_TO_A_DOUBLING, 1)))
        are_kept = np.append(self._starts[1:], np.inf) >= (self._starts // steps + 1) * steps
        selective = False
        for stop in np.flatnonzero(are_kept & (self._firsts[1:] >= recent.FEWEST_ROWS))[::-1] + 1:
            found = self._look(stop)
            if found and found.summary != _SELECTIVE:
                return found if found.contradicts or not selective else Verdict(False, _SELECTIVE)
            selective |= bool(found)
        return Verdict(False, _SELECTIVE if selective else _AGREE)

    def selective_times(self) -> Iterator[tuple[float, float]]:
        """Yield each span whose labels are off the estimate in a way that their choice explains."""
        fewest, start = max(_ROWS_OF_A_SPAN, len(self._rows) // _MOST_SPANS), 0
        for stop in range(1, len(self._starts) + 1):
            count = self._firsts[stop] - self._firsts[start]
            if count < (recent.FEWEST_ROWS if stop == len(self._starts) else fewest):
                continue
            selection = self._selection(start, stop)
            off = list(self._large_gaps(start, stop)) if selection.is_evident else []
            if off and not any(selection.rules_out(*each) for each in off):
                yield self._starts[start], self._starts[stop - 1] + self._seconds
            start = stop

    def _large_gaps(self, start: int, stop: int) -> Iterator[tuple[Vector, Vector, Gap]]:
        """Yield the labelled and the trained values, and their gap, of each loss and outcome."""
        part, predictor = self._part(start, stop), self._scorer.predictor
        found = dict(zip(self._scorer.trained_losses, self._gaps(start, stop), strict=True))
        for check, gap in found.items():
            if _size(check, found) >= 1 and gap.chance < BEYOND_CHANCE:
                yield self._losses[check][part], self._scorer.trained_losses[check], gap
        # With even classes, the labels of one class alone can have just the expected loss.
        rows, sample = self._rows.take(part), predictor.required_sample()
        if predictor.target.class_names:
            shares = np.bincount(rows.targets, None, predictor.outputs) / len(rows)
            most = (shares - rows.outputs.mean(axis=0)).argmax()
            outcomes, trained = ((own.targets == most) * 1.0 for own in (rows, sample))
        else:
            actual, answered = predictor.target.outcomes, predictor.target.monitored
            outcomes, trained = (actual(e.targets) - answered(e.outputs)[0] for e in (rows, sample))
        gap = gap_between(outcomes, trained, self._weights(part), self._rows.cases[part])
        if (
            abs(gap.excess) >= _LARGE_SHARE_OF_THE_LOSS * trained.std()
            and gap.chance < BEYOND_CHANCE
        ):
            yield outcomes, trained, gap

    def _look(self, stop: int) -> Verdict | None:
        """Judge the rows before a period. Return None if they leave a doubt."""
        doubt, selective, first, back = False, False, stop, 0.0
        shorter: list[tuple[int, list[Gap]]] = []
        for start in recent.stretches(self._sizes[:stop], _ENOUGH_LABELS):
            rows, gaps = self._firsts[stop] - self._firsts[start], self._gaps(start, stop)
            for count, later in shorter:
                for own, gap in zip(later, gaps, strict=True):
                    figures = own.excess, gap.excess, gap.own_error
                    back = max(back, recent.evidence_of_a_return(count / rows, *figures))
            if back >= recent.ENDED:
                break
            shorter.append((rows, gaps))
            first, chance = start, recent.allowed_chance(rows, self._firsts[stop]) / 2
            found = dict(zip(self._scorer.trained_losses, gaps, strict=True))
            for check, gap in found.items():
                size = _size(check, found)
                if gap.excess < 0:
                    size *= _LARGE_SHARE_OF_THE_LOSS / _LARGE_SHARE_SAVED
                doubt |= size >= recent.DOUBTFUL_SIZE and gap.chance < recent.DOUBTFUL_CHANCE
                if size >= 1 and gap.chance < chance and back < recent.FADING:
                    if not self._selection(start, stop).explains(check, gap):
                        return self._contradiction(check, gap, start, stop)
                    selective = True
        if selective or doubt:
            return Verdict(False, _SELECTIVE) if selective else None
        is_a_part = self._selection(first, stop).is_unlike_the_rest
        return Verdict(False, _AGREE_IN_PART if is_a_part else _AGREE)

    def _part(self, start: int, stop: int) -> slice:
        return slice(self._firsts[start], self._firsts[stop])

    def _weights(self, part: slice) -> Vector:
        """Match training's rows to these very rows, since those with a label may be atypical."""
        counted = [(own, np.bincount(seen[part], None, bins)) for own, seen, bins in self._margins]
        weights = matched(counted, self._scorer.prior)
        return weights if weights.any() else matched(counted[1:], self._scorer.prior)

    def _gaps(self, start: int, stop: int) -> list[Gap]:
        part = self._part(start, stop)
        cases, weights = self._rows.cases[part], self._weights(part)
        return [
            gap_between(self._losses[check][part], trained, weights, cases)
            for check, trained in self._scorer.trained_losses.items()
        ]

    def _selection(self, start: int, stop: int) -> Selection:
        first, last = self._starts[[start, stop - 1]]
        counted = [counts for at, counts in self._traffic.items() if first <= at <= last]
        return Selection(self._scorer, self._rows.take(self._part(start, stop)), counted)

    def _contradiction(self, check: Check, gap: Gap, start: int, stop: int) -> Verdict:
        rows = self._rows.take(part := self._part(start, stop))
        spoken = self._scorer.predictor.target.metrics[check.metric].spoken
        if check.is_gain:
            gains = -gap.expected - gap.excess, -gap.expected
            real, expected = (
                f"{size} {'worse' if gain < 0 else 'better'}"
                for gain, size in zip(gains, figures(*map(abs, gains)), strict=True)
            )
            real += " than that of the no-skill baseline"
        else:
            real, expected = figures(
                (self._scorer.realised(rows) or {})[check.metric].value,
                self._scorer.weighted(self._weights(part))[check.metric].value,
            )
        which = "" if len(rows) == len(self._rows) else "recent "
        cause = "The relation between the columns and the outcome has changed since training."
        if gap.excess < 0:
            cause = (
                "That is better than expected: either the new rows are easier, or a column gives "
                "the outcome away."
            )
        return Verdict(
            True,
            f"The labels contradict the estimated scores: on {len(rows):,} {which}rows the "
            f"{spoken} is {real}, where {expected} was expected. {cause} Go by the scores "
            "from the labels, not by the estimate.",
        )


def _size(check: Check, gaps: dict[Check, Gap]) -> float:
    """Return a gap's size, where 1 is large."""
    large = _LARGE_SHARE_OF_THE_LOSS * gaps[Check(check.metric)].expected
    return abs(gaps[check].excess) / (large + TIE * gaps[check].own_error)
